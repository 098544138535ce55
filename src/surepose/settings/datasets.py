"""The three forms of `dataset`."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from surepose.settings.estimation import ObjectSettings, Units
from surepose.settings.model import ANY_CASE, DISTINCT, Count, Model, Natural, PathText, Text, Vector

MadeUpPart = Literal["bracket", "plate", "clamp", "flange", "pulley", "carton", "bottle"]


class ViewGrouping(Model):
    count: Annotated[int, Field(ge=2)]
    apart_deg: Annotated[float, Field(gt=0, le=180)] | None = None


class Download(Model):
    url: Annotated[str, Field(pattern="^https?://")]
    archives: Annotated[list[Annotated[str, Field(pattern=r"^[\w-][\w.-]*\.zip$")]], Field(min_length=1)]


class BopDataset(Model):
    bop: PathText
    split: Text = "test"
    models: Text = "models"
    targets: Text = "auto"
    only: Annotated[list[Natural], Field(min_length=1), DISTINCT] | None = None
    points: dict[Text, Vector] = {}
    views: ViewGrouping | None = None
    download: Download | None = None


class MadeUpScenes(Model):
    parts: Annotated[list[Annotated[MadeUpPart, ANY_CASE]], Field(min_length=1, max_length=10)]
    photos: Count = 40
    zoom: Annotated[int, Field(ge=1, le=4)] = 1
    seed: Natural = 0


class MadeUpDataset(Model):
    made_up: MadeUpScenes


class OwnDataset(Model):
    also_suggested = ("bop", "made_up")

    meshes: PathText | None = None
    units: Units | None = None
    camera: PathText
    camera_pose: PathText | None = None
    views: PathText | None = None
    images: PathText
    objects: list[ObjectSettings] = []


def _form(given: Any) -> str:
    keys = given if isinstance(given, dict) else getattr(given, "__dict__", ())
    return next((f"<{key}>" for key in ("bop", "made_up") if key in keys), "<own>")


DatasetSettings = Annotated[
    Annotated[BopDataset, Tag("<bop>")]
    | Annotated[MadeUpDataset, Tag("<made_up>")]
    | Annotated[OwnDataset, Tag("<own>")],
    Discriminator(_form),
]
