# Occlusion-LINEMOD's BOP19 test photos. Nothing is downloaded if `bop` names a folder that exists.
name: lmo
dataset:
  bop: data/lmo
  download:
    url: https://huggingface.co/datasets/bop-benchmark/lmo/resolve/main
    archives: [lmo_base.zip, lmo_models.zip, lmo_test_bop19.zip]
boxes: detect
epsilon: [0.1, 0.4]
confidence: none  # the papers' promise, an average over calibration sets
