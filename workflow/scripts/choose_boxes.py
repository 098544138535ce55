from surepose.stages.boxes import choose_boxes
from surepose.stages.job import run_job

run_job(snakemake, choose_boxes)
