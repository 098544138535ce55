from surepose.stages.job import run_job
from surepose.stages.tables import tabulate_accuracy

run_job(snakemake, tabulate_accuracy)
