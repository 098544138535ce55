# A SLURM cluster. No job asks for a GPU unless you add `--resources gpu=N`. See docs/clusters.md.
executor: slurm
jobs: 100
cores: 8  # the most threads for one job, so no more than a node has
local-cores: 2  # the submitting host is shared
latency-wait: 60  # a network file system shows new files late
slurm-init-seconds-before-status-checks: 10  # most jobs are short, and a run is a long chain of them
rerun-incomplete: true
