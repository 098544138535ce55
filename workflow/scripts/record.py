from surepose.stages.job import run_job
from surepose.stages.record import record_run

run_job(snakemake, record_run)
