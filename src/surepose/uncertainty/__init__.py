"""Conformal sets and bounds. Needs neither torch nor bpy."""

from surepose.geometry.poses import Pose
from surepose.mesh.symmetries import Symmetries
from surepose.uncertainty.branch_bound import worst_case
from surepose.uncertainty.conformal import coverage_range, quantile, samples_needed
from surepose.uncertainty.keypoints import Keypoints, KeypointSets
from surepose.uncertainty.purse import Purse, WorstCase
from surepose.uncertainty.ransag import Average, ransag
from surepose.uncertainty.sdp import worst_case_sdp

__all__ = [
    "Average",
    "KeypointSets",
    "Keypoints",
    "Pose",
    "Purse",
    "Symmetries",
    "WorstCase",
    "coverage_range",
    "quantile",
    "ransag",
    "samples_needed",
    "worst_case",
    "worst_case_sdp",
]
