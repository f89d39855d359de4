_target_: ablatory.models.NoEncoder
