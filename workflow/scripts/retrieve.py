from surepose.stages.job import run_job
from surepose.stages.retrieve import retrieve

run_job(snakemake, retrieve)
