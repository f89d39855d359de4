_target_: ablatory.search.Viterbi
needs: [graph]
token_weight: 1.0  # of the tokens' log-probabilities, beside the links'; 1 is Joint-Viterbi
length_penalty: 1.0  # a path's score is divided by its length to this power
dedup: false  # true drops a token that repeats the one before it
