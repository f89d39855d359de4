_target_: ablatory.search.CTranslate2
needs: [stepwise]
provides: [speed]  # so a report expects the outputs of a slower search
beam_size: 1
length_penalty: 1.0
compute_type: float32  # or int8
max_ratio: ${oc.select:data.max_ratio,2.0}
max_extra: 10
