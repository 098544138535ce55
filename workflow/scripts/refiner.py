from surepose.stages.job import run_job
from surepose.stages.refiner import train_refiner

run_job(snakemake, train_refiner)
