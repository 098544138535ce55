# The retrieval figures of docs/retrieval.md:
#   snakemake --cores 2 --configfile benchmarks/retrieval_lmo.yaml -- retrieval_benchmark
name: retrieval_lmo
dataset: {bop: data/lmo}
aggregator: {channels: 128, epochs: 6}
retrieval_benchmark:
  test_fraction: 0.5  # a tenth of these photos would leave about 100 test crops
  data: photos
  backbones:
    dinov2: {size: 336, layers: [4, 6, 8, 10], megabytes: 0.6}
    resnet50: {backbone: resnet, megabytes: 0.6}
