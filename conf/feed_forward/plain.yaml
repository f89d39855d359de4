_target_: ablatory.nn.FeedForward
