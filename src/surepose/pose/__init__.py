"""The engine, from a photo and meshes to verified poses. It never sees ground truth."""
