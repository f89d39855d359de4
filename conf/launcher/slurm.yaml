kind: slurm
workers: 16  # the most jobs queued or running at a time
threads: 1  # CPUs for each rank
sbatch:  # any of its options, for every job; add others as +launcher.sbatch.qos=high
  partition: null
  account: null
  time: 240  # minutes, or a quoted "1-12:00:00"; training is requeued when it runs out
  mem: null
steps: {}  # options for one kind of step, such as {align: {mem: 32G}}
setup: []  # shell lines that run before each job's step; that shell looks up any ${oc.env:NAME}
warning_seconds: 90  # before the time limit, training saves where it is
poll_seconds: 10  # between calls of squeue
