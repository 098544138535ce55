"""6D object pose from a CAD mesh and an RGB photo, with an error bound that holds."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surepose.arguments import load_photo
    from surepose.calibration.calibration import Calibration, LabelledPhoto
    from surepose.calibration.estimate import Estimate
    from surepose.errors import InputError
    from surepose.estimator import Estimator
    from surepose.geometry.cameras import Camera
    from surepose.geometry.poses import Pose
    from surepose.status import Status
    from surepose.uncertainty.bounds import Bound

__all__ = [
    "Bound",
    "Calibration",
    "Camera",
    "Estimate",
    "Estimator",
    "InputError",
    "LabelledPhoto",
    "Pose",
    "Status",
    "load_photo",
]
_MODULES = {
    "Bound": "uncertainty.bounds",
    "Calibration": "calibration.calibration",
    "Camera": "geometry.cameras",
    "Estimate": "calibration.estimate",
    "Estimator": "estimator",
    "InputError": "errors",
    "LabelledPhoto": "calibration.calibration",
    "Pose": "geometry.poses",
    "Status": "status",
    "load_photo": "arguments",
}


def __getattr__(name: str) -> Any:
    """The estimator loads torch, so it is imported only when asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'surepose' has no attribute {name!r}")
    return getattr(importlib.import_module(f"surepose.{_MODULES[name]}"), name)
