"""6D object pose from a CAD mesh and an RGB photo, with an error bound that holds."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surepose.errors import InputError
    from surepose.estimator import Estimate, Estimator, load_photo
    from surepose.geometry.cameras import Camera
    from surepose.geometry.poses import Pose
    from surepose.uncertainty.bounds import Bound

__all__ = ["Bound", "Camera", "Estimate", "Estimator", "InputError", "Pose", "load_photo"]


def __getattr__(name: str) -> Any:
    """The estimator loads torch, so it is imported only when asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'surepose' has no attribute {name!r}")
    return getattr(importlib.import_module("surepose.estimator"), name)
