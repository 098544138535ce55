"""Conformal sets and bounds. Needs neither torch nor bpy."""
