"""Mesh files. trimesh's loaders are guarded where they would misread."""
