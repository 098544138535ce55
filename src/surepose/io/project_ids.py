"""The ids of a project's photos and meshes. A file keeps its id for good, since boxes refer to it."""

import csv
import itertools
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from surepose.errors import InputError
from surepose.io.bop.syntax import reading
from surepose.io.files import write_json

FILE = Path("surepose_ids.json")
FORMAT_VERSION = 1
Ids = dict[str, int]  # by file name


class ProjectIds:
    """Without a `path` nothing is remembered. `results` are an earlier run's detections.csv, whose ids hold
    for a folder that `path` does not know yet."""

    def __init__(self, path: Path | None = None, results: Path | None = None):
        self.path, self.results = path, results
        self.folders: dict[str, Ids] = {}
        if path and path.exists():
            with reading(path, "a list of ids that surepose wrote") as document:
                if document["version"] > FORMAT_VERSION:
                    raise InputError(
                        f"{path}: has format {document['version']}, from a later surepose. Upgrade."
                    )
                self.folders = {
                    folder: {name: int(number) for name, number in ids.items()}
                    for folder, ids in document["folders"].items()
                }
        self._saved = dict(self.folders)

    def of_photos(self, folder: Path, names: list[str]) -> list[int]:
        """At first their names, if those are all numbers, or else their places."""
        numbers = {name: int(stem) for name in names if (stem := Path(name).stem).isdecimal()}
        is_numbered = len(set(numbers.values())) == len(names)
        first = numbers if is_numbered else {name: place for place, name in enumerate(names)}
        key = f"photos in {os.path.relpath(folder)}"
        known = self.folders.get(key) or self._in_results("photo", "im_id", {name: name for name in names})
        goes_by_number = all(numbers[name] == known[name] for name in numbers.keys() & known.keys())
        wished = numbers if goes_by_number and numbers.keys() & known.keys() else {}
        return self._assigned(key, first, known, wished, (), max(wished.values(), default=0))

    def of_meshes(self, folder: Path, first: Ids, taken: Collection[int]) -> list[int]:
        key = f"meshes in {os.path.relpath(folder)}"
        known = self.folders.get(key) or self._in_results("name", "obj_id", {Path(n).stem: n for n in first})
        return self._assigned(key, first, known, {}, taken, 1)

    def _assigned(
        self, key: str, first: Ids, known: Ids, wished: Ids, taken: Collection[int], lowest: int
    ) -> list[int]:
        """A removed file's id stays its own, unless all of the folder's files are new."""
        if not known.keys() & first.keys():
            known, wished = {}, first
        ids = {name: number for name, number in known.items() if number not in taken}
        used = {*ids.values(), *taken}
        for name in first:
            if name not in ids and name in wished and wished[name] not in used:
                used.add(ids.setdefault(name, wished[name]))
        free = (number for number in itertools.count(lowest) if number not in used)
        self.folders[key] = ids | {name: next(free) for name in first if name not in ids}
        return [self.folders[key][name] for name in first]

    def _in_results(self, name: str, number: str, files: dict[str, str]) -> Ids:
        if not (self.results and self.results.is_file()):
            return {}
        with self.results.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows: Iterable[dict[str, str]] = csv.DictReader(file)
            cells = {row.get(name) or "": row.get(number) or "" for row in rows}
        # A name that starts like a formula was written with an apostrophe.
        found = {files[each]: cells.get(each) or cells.get(f"'{each}", "") for each in files}
        return {file: int(text) for file, text in found.items() if text.isdecimal()}

    def save(self) -> None:
        if self.path and self.folders != self._saved:
            write_json(self.path, {"version": FORMAT_VERSION, "folders": self.folders})
