_target_: ablatory.search.Threshold
needs: [refinement]
threshold: 0.7  # a pass fills each mask whose best token has this probability, and always the surest
samples: 3  # lengths for each sentence
block: 0  # slots that are finished before the next ones, from the left; 0 takes all at once
dedup: false  # true drops a token that repeats the one before it
