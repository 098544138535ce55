"""trimesh's loaders, guarded where they would misread. Each gives a file's pieces in its frame and units."""
