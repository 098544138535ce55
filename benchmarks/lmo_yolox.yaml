# LM-O with GDRNPP's YOLOX boxes, as a BOP detections file. Put both under data/, or change the paths.
name: lmo_yolox
dataset: {bop: data/lmo}
boxes: data/detections/yolox_lmo-test.json
epsilon: [0.1, 0.4]
