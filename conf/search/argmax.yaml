_target_: ablatory.search.Argmax
needs: [parallel]
dedup: false  # true drops a token that repeats the one before it
blank_penalty: 0.0  # lowers the logit of the blank, which makes the outputs of CTC longer
