from surepose.stages.bounds import collect_bounds
from surepose.stages.job import run_job

run_job(snakemake, collect_bounds)
