question: Does pointing beat a fixed vocabulary on convex hulls, triangulations and tours?
base: {trainer.max_epochs: 1}
report: {examples: 0}
seeds: [1, 2, 3]
columns:  # about 1,750 updates each
  Hull of 5: {data: convex_hull, trainer.max_epochs: 2}
  Delaunay of 5: {data: delaunay}
  Tour of 10: {data: tsp}
rows:
  Fixed vocabulary: {optim.lr: 1.0e-3}  # the best of 3e-4, 1e-3 and 4e-3 on the hulls' validation split
  Pointer: {decoder: pointer}
