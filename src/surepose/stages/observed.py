"""Reading the shards' observations back, photo by photo."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from surepose.cache.store import Record, load
from surepose.io.bop.syntax import PhotoId
from surepose.io.tables import read_table
from surepose.pose.appearance import object_signals
from surepose.pose.detection.boxes import REASONS
from surepose.uncertainty.observation import Observation


@dataclass(frozen=True, eq=False)
class Outcome:
    """What came of one box, or of a target that had none."""

    obj_id: int
    instance: int
    status: str
    message: str
    box: list[float] | None
    observation: Observation | None


def photos_with_role(split: Path, role: str) -> set[PhotoId]:
    table = read_table(split)
    chosen = table[table.role == role]
    return set(zip(chosen.scene_id.tolist(), chosen.im_id.tolist()))


def observed_photos(shards: Iterable[Path]) -> Iterator[tuple[PhotoId, Record, list[Outcome]]]:
    """One shard is in memory at a time."""
    for shard in shards:
        for key, photo in load(shard).items():
            scene_id, im_id = map(int, key.split("_"))
            yield (scene_id, im_id), photo, _outcomes(photo["detections"])


def later_views(groups: list[list[list[int]]]) -> set[PhotoId]:
    """A group's photos resemble each other, so only its first one counts in the drift check."""
    return {(scene_id, im_id) for group in groups for scene_id, im_id in group[1:]}


def signals_of(photo: Record, outcomes: list[Outcome], names: dict[int, str]) -> dict[str, float]:
    """`names` are those that the calibration knows the objects by."""
    signals = {name: float(value) for name, value in photo["signals"].items()}
    for obj_id, name in names.items():
        own = [each.observation for each in outcomes if (each.obj_id, each.status) == (obj_id, "ok")]
        signals |= object_signals(name, [seen for seen in own if seen])
    return signals


def outcomes_alone(photo: Record) -> list[Outcome]:
    """What each part would have given without the others, as it does through the API."""
    return _outcomes(photo["alone" if "alone" in photo else "detections"])


def _outcomes(detections: Record) -> list[Outcome]:
    def best_first(found: Record) -> tuple[int, float]:
        return found["obj_id"], -found.get("observation", {}).get("score", -1)

    outcomes: list[Outcome] = []
    for found in sorted(detections.values(), key=best_first):
        obj_id, status = int(found["obj_id"]), found["status"]
        outcomes.append(
            Outcome(
                obj_id,
                sum(earlier.obj_id == obj_id for earlier in outcomes),
                status,
                found.get("message", REASONS.get(status, "")),
                found["box"].tolist() if "box" in found else None,
                Observation.from_record(found["observation"]) if "observation" in found else None,
            )
        )
    return outcomes
