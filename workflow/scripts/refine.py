from surepose.stages.job import run_job
from surepose.stages.refine import refine_shard

run_job(snakemake, refine_shard)
