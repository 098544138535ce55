# Machined grey parts and printed packaging in any orientation, found with no box.
# Object ids follow the order of `parts`.
name: made_up_parts
dataset:
  made_up:
    parts: [bracket, plate, clamp, flange, carton, bottle]
    photos: 30
    seed: 2  # the constants were chosen on seed 1
boxes: detect
methods: [pose]
