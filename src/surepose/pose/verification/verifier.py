"""The fitted model: from a fit's cues, the odds that its pose is right and the errors to expect of it."""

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
REACH = 4.0  # in standard deviations: the networks have seen too few cues beyond it to extrapolate


@dataclass(frozen=True, eq=False)
class Verifier:
    """Two ensembles of small perceptrons, `odds` and `errors`. Each weight's first axis is the member."""

    cues: list[str]
    weights: dict[str, Array]

    def verified(self, photo: Photo, part: Part, fit: Fit) -> Fit:
        """An aligned `fit` with its odds and its error factors. One that cannot be compared stays hopeless."""
        if not (cues := measure_cues(photo, part, fit)):
            return fit
        log_odds, factors = self.judge(np.array([[cues[name] for name in self.cues]]))
        return replace(fit, log_odds=float(log_odds[0]), error_factors=tuple(factors[0].tolist()))

    def judge(self, cues: Array) -> tuple[Array, Array]:
        """(N,) log odds and (N, 3) error factors."""
        inputs = standardised(cues, self.weights["mean"], self.weights["deviation"])
        return self._run("odds", inputs)[:, 0], np.exp(self._run("errors", inputs))

    def _run(self, name: str, inputs: Array) -> Array:
        hidden = inputs @ self.weights[f"{name}.hidden"] + self.weights[f"{name}.hidden_bias"]
        outputs = np.maximum(hidden, 0) @ self.weights[f"{name}.output"] + self.weights[f"{name}.output_bias"]
        return (outputs + inputs @ self.weights[f"{name}.direct"]).mean(0)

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
