from surepose.stages.job import run_job
from surepose.stages.keypoints import observe_shard

run_job(snakemake, observe_shard)
