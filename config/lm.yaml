# LINEMOD as in "Object Pose Estimation via the Aggregation of Diffusion Features". It needs a GPU.
#   snakemake --profile profiles/gpu --configfile config/lm.yaml -- retrieval_benchmark
# Nothing is downloaded for a `bop` that names a folder that exists.
name: lm
dataset:
  bop: data/lm
  targets: none  # every frame, not only BOP19's
  only: [1, 2, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15]
  download:
    url: https://huggingface.co/datasets/bop-benchmark/lm/resolve/main
    archives: [lm_base.zip, lm_models.zip, lm_test_all.zip]
boxes: gt
epsilon: [0.1, 0.4]
confidence: none  # the papers' promise, an average over calibration sets
shard_size: 200
templates: {views: hemisphere, turns: 1}
features: {backbone: stable_diffusion}
aggregator: {channels: 16}
retrieval_benchmark:
  data: photos
  occluded:
    bop: data/lmo_all
    targets: none
    download:
      url: https://huggingface.co/datasets/bop-benchmark/lmo/resolve/main
      archives: [lmo_base.zip, lmo_models.zip, lmo_test_all.zip]
