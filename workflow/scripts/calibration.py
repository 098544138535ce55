from surepose.stages.calibrate import calibrate
from surepose.stages.job import run_job

run_job(snakemake, calibrate)
