"""Whether a pose is right."""
