# snakemake --cores 2 --configfile benchmarks/retrieval_aggregators.yaml -- retrieval_benchmark
name: retrieval_aggregators
dataset: {bop: data/lmo}
aggregator: {channels: 128, epochs: 6}
retrieval_benchmark:
  test_fraction: 0.5  # a tenth of these photos would leave about 100 test crops
  data: photos
