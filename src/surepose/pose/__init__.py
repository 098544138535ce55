"""From a photo to poses. Nothing here sees ground truth."""
