from surepose.stages.job import run_job
from surepose.stages.keypoints import find_keypoints

run_job(snakemake, find_keypoints)
