"""6D object pose from a CAD mesh and an RGB photo, with an error bound that holds."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surepose.arguments import load_photo
    from surepose.errors import InputError
    from surepose.estimate import Estimate
    from surepose.estimator import Estimator
    from surepose.geometry.cameras import Camera
    from surepose.geometry.poses import Pose
    from surepose.uncertainty.bounds import Bound

__all__ = ["Bound", "Camera", "Estimate", "Estimator", "InputError", "Pose", "load_photo"]
_MODULES = {
    "Bound": "uncertainty.bounds",
    "Camera": "geometry.cameras",
    "Estimate": "estimate",
    "Estimator": "estimator",
    "InputError": "errors",
    "Pose": "geometry.poses",
    "load_photo": "arguments",
}


def __getattr__(name: str) -> Any:
    """The estimator loads torch, so it is imported only when asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'surepose' has no attribute {name!r}")
    return getattr(importlib.import_module(f"surepose.{_MODULES[name]}"), name)
