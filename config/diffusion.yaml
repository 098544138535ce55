# The demo's parts, with Stable Diffusion 1.5 behind every stage. It needs a GPU.
name: diffusion
dataset:
  made_up:
    parts: [bracket, carton, pulley]
    photos: 60
boxes: gt
split: {calibration_fraction: 0.6}  # a bound needs 22 photos in which the part is found
epsilon: [0.1, 0.4]
templates: {views: coarse_sphere}
features:
  backbone: stable_diffusion
  model: stable-diffusion-v1-5/stable-diffusion-v1-5  # or a folder in diffusers' format
aggregator: {kind: context}
