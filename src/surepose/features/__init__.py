"""Frozen backbones and the aggregators over them."""
