_target_: ablatory.nn.ScaledDot
heads: 4
kv_heads: null  # as many as heads; 1 is multi-query attention
encoder_heads: null  # each of these is `heads` unless it is set
decoder_heads: null
cross_heads: null
key_width: null  # of a head's queries and keys; null is width / heads
value_width: null  # of a head's values; null is width / heads
qk_norm: false  # true puts RMSNorm on each head's queries and keys
