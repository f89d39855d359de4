_target_: ablatory.search.MaskPredict
needs: [refinement]
iterations: 10
samples: 3  # lengths for each sentence
dedup: false  # true drops a token that repeats the one before it
