"""Poses, cameras, crops, PnP and view sets: arrays in, arrays out."""
