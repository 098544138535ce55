from surepose.stages.detect import detect_boxes
from surepose.stages.job import run_job

run_job(snakemake, detect_boxes)
