# One machine with a GPU: jobs that run a network take turns on it, and the others fill the cores.
__use_yte__: true
__definitions__:
  - import psutil
cores: all
resources:
  gpu: 1
  mem_mb: ?psutil.virtual_memory().total // 10**6
rerun-incomplete: true
