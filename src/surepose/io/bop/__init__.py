"""The files of a BOP dataset, its detections and its results."""
