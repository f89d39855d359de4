_target_: ablatory.search.Average
needs: [fertility]
dedup: false  # true drops a token that repeats the one before it
