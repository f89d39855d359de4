_target_: ablatory.models.TransformerEncoder
provides: [self_attention]
