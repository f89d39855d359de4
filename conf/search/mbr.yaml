_target_: ablatory.search.MinimumRisk
needs: [stepwise, utility]
metric: chrf  # any packaged one, or one of your own that is in `metrics`
samples: 8
temperature: 0.5
top_k: 0  # draws from the likeliest so many tokens; 0 is all
top_p: 1.0  # and from the fewest that have this probability together
seed: 0  # with the source, it decides the draws
max_ratio: ${oc.select:data.max_ratio,2.0}
max_extra: 10
