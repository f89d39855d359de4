_target_: ablatory.nn.ScaledDot
heads: 4
kv_heads: null  # as many as heads; 1 is multi-query attention
