kind: files
train: null  # a ready distilled set, given as data.train is
