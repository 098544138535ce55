"""Pose hypotheses for a crop."""
