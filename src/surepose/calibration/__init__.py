"""From labelled photos to bounds: fitting, the file, what it is valid for, and drift."""
