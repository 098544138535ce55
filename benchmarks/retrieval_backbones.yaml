# snakemake --cores 2 --configfile benchmarks/retrieval_backbones.yaml -- retrieval_benchmark
name: retrieval_backbones
dataset: {bop: data/lmo}
retrieval_benchmark:
  test_fraction: 0.5
  data: photos
  aggregators: [none]
  backbones:
    dinov2_whole: {size: 336, layers: [4, 6, 8, 10]}  # 1.77 MB
    dinov2_tenth: {size: 336, layers: [4, 6, 8, 10], megabytes: 0.18}  # as Stable Diffusion's are reduced
    resnet50: {backbone: resnet, megabytes: 0.6}
