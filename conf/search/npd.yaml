_target_: ablatory.search.NoisyParallel
needs: [plans, teacher_model]
samples: 10  # plans for each sentence, the likeliest among them
dedup: false  # true drops a token that repeats the one before it
