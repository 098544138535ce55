"""CSV tables, and BOP's pose results."""

from pathlib import Path

import numpy as np
import pandas as pd

from surepose.geometry.poses import Pose
from surepose.geometry.ros import quaternion_and_metres
from surepose.io.bop.syntax import spaced
from surepose.io.files import replacing

POSE_COLUMNS = ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]
FORMS = ["matrix_mm", "quaternion_xyzw", "position_m"]
USER_TEXT_COLUMNS = ["group", "name", "photo", "message"]


def write_table(path: Path, table: pd.DataFrame) -> None:
    table = table.copy()
    for column in table.columns.intersection(USER_TEXT_COLUMNS):
        # A spreadsheet would run a name that starts like a formula.
        table[column] = table[column].fillna("").astype(str).str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    with replacing(path) as draft:
        table.to_csv(draft, index=False)


def read_table(path: Path) -> pd.DataFrame:
    text = dict.fromkeys(USER_TEXT_COLUMNS, str)
    return pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""], float_precision="round_trip")


def pose_cells(pose: Pose) -> dict[str, str]:
    return {"R": spaced(pose.R.ravel()), "t": spaced(pose.t)}


def form_cells(pose: Pose, prefix: str = "") -> dict[str, str]:
    forms = pose.matrix.ravel(), *quaternion_and_metres(pose)
    return {prefix + name: spaced(form) for name, form in zip(FORMS, forms)}


def pose_from_cells(R: str, t: str) -> Pose:
    return Pose(np.array(R.split(), float).reshape(3, 3), np.array(t.split(), float))
