workers: null  # steps at a time; null is one for each GPU, or else as many as the cores allow
threads: null  # for each worker; null shares the cores between the runs to train
