_target_: ablatory.search.Denoise
needs: [refinement]
iterations: 10  # passes; a block takes at most one for each of its slots
samples: 3  # lengths for each sentence
block: 0  # slots that are finished before the next ones, from the left; 0 takes all at once
refresh: true  # a filled slot gets a new confidence in each pass, and may be masked again
dedup: false  # true drops a token that repeats the one before it
