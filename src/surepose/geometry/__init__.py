"""Poses, cameras, crops, symmetries and view sets: arrays in, arrays out."""
