comet:
  _target_: ablatory.metrics.Command
  needs: [device]  # it is given a GPU where the run has one
  # COMET needs an environment of its own, so give the path of its program if that is not on yours.
  command: "comet-score -s {sources} -t {hypotheses} -r {references} --model Unbabel/wmt22-comet-da"
  pattern: '\tSegment \d+\tscore: (\S+)'  # each match in its output is one line's score
  scale: 100.0
  lower_is_better: false
