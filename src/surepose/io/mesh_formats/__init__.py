"""One reader per mesh format. Each gives the parts of a file, in its own frame and units."""
