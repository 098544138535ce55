from surepose.stages.job import run_job
from surepose.stages.weights import fetch_weights

run_job(snakemake, fetch_weights)
