_target_: ablatory.search.Lookahead
needs: [graph]
token_weight: 1.0  # of the next token's log-probability, beside the link's; 0 is greedy
dedup: false  # true drops a token that repeats the one before it
