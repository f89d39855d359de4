_target_: digits.Digits
batch_size: 32
