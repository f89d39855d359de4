_target_: ablatory.search.LengthBeam
needs: [plans]
samples: 5  # plans for each sentence, the likeliest among them
dedup: false  # true drops a token that repeats the one before it
