from surepose.stages.drift import check_drift
from surepose.stages.job import run_job

run_job(snakemake, check_drift)
