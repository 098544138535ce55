"""The settings of poses and bounds, which the API, the commands and the rules share."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from surepose.settings.model import (
    ANY_CASE,
    DISTINCT,
    ONE_OR_MORE,
    Count,
    Given,
    Model,
    Natural,
    PathText,
    Positive,
    Probability,
    Text,
    Vector,
)

Method = Literal["pose", "purse_ball", "purse_ellipse"]
METHODS: tuple[Method, ...] = get_args(Method)
Units = Annotated[Literal["mm", "cm", "m", "in"], ANY_CASE]
Layers = Annotated[list[Count], Field(min_length=1), DISTINCT]
BACKBONES: dict[str, Given] = {
    "dinov2": {"model": "facebook/dinov2-small", "size": 224, "layers": [10], "matching": [10]},
    "stable_diffusion": {
        "model": "stable-diffusion-v1-5/stable-diffusion-v1-5",
        "size": 512,
        "layers": list(range(1, 21)),
        "matching": [12, 13, 14, 15],
    },
    "resnet": {"model": "microsoft/resnet-50", "size": 256, "layers": [2, 3], "matching": [3]},
}
SIZE_STEPS = {"dinov2": 14, "stable_diffusion": 64, "resnet": 32}


class ContinuousSymmetry(Model):
    axis: Vector
    offset: Vector


class DeclaredSymmetries(Model):
    symmetries_discrete: list[Annotated[list[float], Field(min_length=16, max_length=16)]] = []
    symmetries_continuous: list[ContinuousSymmetry] = []


class ObjectSettings(Model):
    mesh: PathText
    units: Units | None = None
    id: Natural | None = None
    name: Text | None = None
    symmetries: Annotated[
        Annotated[Literal["auto", "none"], ANY_CASE, Tag("<word>")]
        | Annotated[DeclaredSymmetries, Tag("<keys>")],
        Discriminator(lambda value: "<word>" if isinstance(value, str) else "<keys>"),
    ] = "auto"
    point: Vector | None = None


class TemplateSettings(Model):
    views: Annotated[Literal["sphere", "coarse_sphere", "hemisphere"], ANY_CASE] = "sphere"
    turns: Annotated[int, Field(ge=1, le=36)] = 8
    renderer: Annotated[Literal["auto", "blender", "rasteriser"], ANY_CASE] = "auto"


class FeatureSettings(Model):
    """What is left out takes the backbone's own default."""

    backbone: Annotated[Literal["dinov2", "stable_diffusion", "resnet"], ANY_CASE]
    model: Text
    size: Annotated[int, Field(ge=64, le=1024)]
    layers: Layers
    matching: Layers
    # A whole number stays one, because an aggregator's file knows its features by a digest of these values.
    megabytes: Annotated[
        Annotated[Count, Tag("<whole>")]
        | Annotated[Positive, Tag("<number>")]
        | Annotated[Literal["unreduced"], ANY_CASE, Tag("<word>")],
        Discriminator(
            lambda value: (
                "<word>" if str(value).isalpha() else "<whole>" if str(value).isdigit() else "<number>"
            )
        ),
    ] = 2.5

    @model_validator(mode="before")
    @classmethod
    def _with_backbones_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        backbone = str(given.get("backbone", "dinov2")).lower()
        return {"backbone": backbone} | BACKBONES.get(backbone, {}) | given

    @field_validator("size")
    @classmethod
    def _whole_patches(cls, size: int, info: Any) -> int:
        if size % (step := SIZE_STEPS.get(info.data.get("backbone"), 1)):
            raise ValueError(f"{size} is not a multiple of {step}.")
        return size

    @model_validator(mode="after")
    def _has_its_layers(self) -> Self:
        if self.backbone == "resnet" and max(self.layers) > 4:
            raise ValueError("A ResNet's `layers` are 1 to 4.")
        if unknown := set(self.matching) - set(self.layers):
            raise ValueError(
                f"`features.matching` has {min(unknown)}, which `features.layers` lacks. Add it there."
            )
        return self


class KeypointSettings(Model):
    source: Annotated[Literal["matches", "head"], ANY_CASE] = "matches"
    count: Annotated[int, Field(ge=4, le=32)] = 9
    file: PathText | None = None
    detections: PathText | None = None

    @model_validator(mode="after")
    def _detections_have_points(self) -> Self:
        if self.detections and not self.file:
            raise ValueError("`detections` needs `file`, the model's points.")
        return self


class OnboardingSettings(Model):
    """All that preparing a part depends on."""

    templates: TemplateSettings = Field(default_factory=TemplateSettings)
    features: FeatureSettings = Field(default_factory=lambda: FeatureSettings.model_validate({}))
    store: Text | None = None


class PoseSettings(OnboardingSettings):
    """All that a pose and its status depend on."""

    preset: Annotated[Literal["default", "fast", "trained"], ANY_CASE] = "default"
    training_effort: Annotated[float, Field(gt=0, le=20)] = 1
    together: bool = True
    keypoints: KeypointSettings = Field(default_factory=KeypointSettings)
    decline_below: Annotated[float, Field(ge=0, lt=1)] = 0.5

    @model_validator(mode="after")
    def _has_a_head(self) -> Self:
        if self.keypoints.source == "head" and self.preset != "trained":
            raise ValueError("`keypoints.source: head` needs `preset: trained`.")
        return self


class Tolerance(Model):
    rotation_deg: Positive | None = None
    translation_mm: Positive | None = None
    lateral_mm: Positive | None = None
    depth_mm: Positive | None = None
    surface_mm: Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_degrees_and_mm(cls, given: Any) -> Any:
        is_pair = isinstance(given, list | tuple) and len(given) == 2
        return dict(zip(("rotation_deg", "translation_mm"), given)) if is_pair else given

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits:
            raise ValueError("Give at least one limit.")
        return self

    @property
    def limits(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)


class BoundSettings(Model):
    """All that a bound depends on, beyond the pose and the calibration."""

    epsilon: Annotated[list[Probability], Field(min_length=1), DISTINCT, ONE_OR_MORE] = [0.1]
    confidence: Annotated[
        Probability | None, BeforeValidator(lambda value: None if str(value).lower() == "none" else value)
    ] = 0.9
    methods: Annotated[list[Annotated[Method, ANY_CASE]], Field(min_length=1), DISTINCT, ONE_OR_MORE] = list(
        METHODS
    )
    solver: Annotated[Literal["branch_bound", "sdp"], ANY_CASE] = "branch_bound"
    tolerance: Tolerance | None = None
