# One machine: all its cores, and as many jobs at once as its memory holds.
__use_yte__: true
__definitions__:
  - import psutil
cores: all
resources:
  mem_mb: ?psutil.virtual_memory().total // 10**6
rerun-incomplete: true
