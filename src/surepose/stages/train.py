"""Stage: what `preset: trained` learns from one object's mesh."""

import shutil
from pathlib import Path

from surepose.calibration.file import CalibrationFile
from surepose.io.dataset import ObjectEntry
from surepose.io.files import replacing
from surepose.pose.onboarding.prepared import prepared_parts
from surepose.settings.estimation import KeypointSettings, OnboardingSettings
from surepose.training.weights import trained_weights


def train(
    weights: Path,
    entry: ObjectEntry,
    settings: OnboardingSettings,
    keypoints: KeypointSettings,
    effort: float,
    earlier: Path | None,
) -> None:
    (prepared,) = prepared_parts([entry], settings, keypoints=keypoints).values()
    with replacing(weights) as draft:
        shutil.copyfile(
            trained_weights(prepared, effort, CalibrationFile.load(earlier) if earlier else None), draft
        )
