"""The fitted model: from a fit's cues, the odds that its pose is right."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array
from surepose.mesh.part import Part
from surepose.pose.refinement.fit import Fit
from surepose.pose.shipped import VERIFIER_WEIGHTS
from surepose.pose.verification.cues import measure_cues

VERSION = 1
REACH = 4.0  # in standard deviations: the model has seen too few cues beyond it to extrapolate


@dataclass(frozen=True, eq=False)
class Verifier:
    """A perceptron with one hidden layer, beside a linear model."""

    cues: list[str]
    weights: dict[str, Array]

    def verified(self, photo: Photo, part: Part, fit: Fit) -> Fit:
        """An aligned `fit` with its odds. One that cannot be compared with the photo stays hopeless."""
        if not (cues := measure_cues(photo, part, fit)):
            return fit
        return replace(fit, log_odds=float(self.log_odds(np.array([cues[name] for name in self.cues]))))

    def log_odds(self, cues: Array) -> Array:
        """For (..., cues)."""
        weights = self.weights
        inputs = standardised(cues, weights["mean"], weights["deviation"])
        hidden = np.maximum(inputs @ weights["hidden"] + weights["hidden_bias"], 0)
        return hidden @ weights["output"] + inputs @ weights["direct"] + weights["bias"][0]

    def save(self, path: Path) -> None:
        save_file(self.weights, path, {"surepose": json.dumps({"version": VERSION, "cues": self.cues})})


def standardised(cues: Array, mean: Array, deviation: Array) -> Array:
    return np.clip((cues - mean) / deviation, -REACH, REACH)


def read_verifier(path: Path) -> Verifier:
    with safe_open(path, "np") as file:
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  (it is no dict)
        return Verifier(json.loads(file.metadata()["surepose"])["cues"], weights)


@cache
def shipped_verifier() -> Verifier:
    return read_verifier(VERIFIER_WEIGHTS)
