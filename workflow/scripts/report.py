from surepose.stages.job import run_job
from surepose.stages.report import write_report

run_job(snakemake, write_report)
