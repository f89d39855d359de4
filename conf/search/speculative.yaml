_target_: ablatory.search.Speculative
needs: [rescoring, drafter]
provides: [speed]  # so a report expects the outputs of a slower search
drafter: null  # the stored run that drafts; with neither this nor overrides, it is Jacobi decoding
overrides: null  # what turns this run into its drafter, such as {decoder: nat_ctc, teacher: at}
block: 25  # guessed tokens that a pass checks
max_ratio: ${oc.select:data.max_ratio,2.0}
max_extra: 10
