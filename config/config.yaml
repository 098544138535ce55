# The demo: made-up parts in rendered clutter, with nothing to fetch but the backbone.
name: demo
dataset:
  made_up:
    parts: [bracket, carton, pulley]
    photos: 60
boxes: gt
split: {calibration_fraction: 0.6}  # a bound needs 22 photos in which the part is found
epsilon: [0.1, 0.4]
templates:
  views: coarse_sphere  # a quarter of the default's views, so that the demo takes minutes on two cores
aggregator:
  kind: context
  renders: 100
  epochs: 3
features:
  layers: [7, 10]
