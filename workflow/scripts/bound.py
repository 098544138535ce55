from surepose.stages.bounds import bound_shard
from surepose.stages.job import run_job

run_job(snakemake, bound_shard)
