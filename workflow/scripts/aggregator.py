from surepose.stages.aggregator import train_aggregator
from surepose.stages.job import run_job

run_job(snakemake, train_aggregator)
