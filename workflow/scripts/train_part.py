from surepose.stages.job import run_job
from surepose.stages.train import train

run_job(snakemake, train)
