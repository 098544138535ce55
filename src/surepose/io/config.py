"""A run's settings: checked against the schema, and completed with its defaults."""

import copy
import difflib
import math
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from surepose.errors import InputError
from surepose.io.digests import PACKAGE
from surepose.io.documents import read_document, read_yaml

Config = dict[str, Any]
# A wheel carries the workflow inside the package; a checkout has it at the top.
WORKFLOW = PACKAGE / "pipeline" if (PACKAGE / "pipeline").is_dir() else PACKAGE.parents[1]
TRUE_BOXES = ("gt", "gt_visible")
DEMO = WORKFLOW / "config" / "config.yaml"


@cache
def schema() -> Config:
    """With every reference written out, so that defaults can be read in place."""
    document = read_yaml(WORKFLOW / "workflow" / "schemas" / "config.schema.yaml")
    definitions = document.pop("$defs")
    del document["$schema"]  # jsonschema would switch back to the plain validator on seeing it

    def expanded(node: Any) -> Any:
        if not isinstance(node, dict):
            return [expanded(item) for item in node] if isinstance(node, list) else node
        inherited = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: expanded(value) for key, value in (inherited | node).items() if key != "$ref"}

    return expanded(document)


def completed(given: Config, folder: Path = Path()) -> Config:
    """`folder` holds the config file. Paths may start there or in the working directory."""

    def properties(validator: Any, rules: Config, instance: Any, parent: Config) -> Iterator[ValidationError]:
        for key, rule in rules.items() if isinstance(instance, dict) else ():
            if key not in instance and "default" in rule:
                instance[key] = copy.deepcopy(rule["default"])
            if isinstance(instance.get(key), str):
                instance[key] = _spelled_out(instance[key], rule, folder)
        yield from Draft202012Validator.VALIDATORS["properties"](validator, rules, instance, parent)

    # The standard takes 8.0 for an integer and lets NaN through every range.
    types = Draft202012Validator.TYPE_CHECKER.redefine_many(
        {
            "integer": lambda _, value: type(value) is int,
            "number": lambda _, value: type(value) in (int, float) and math.isfinite(value),
        }
    )
    validator = validators.extend(Draft202012Validator, {"properties": properties}, type_checker=types)
    config = _with_text_keys(given)
    if errors := list(validator(schema()).iter_errors(config)):
        # A misspelt key also leaves a required one missing, and the misspelling is the news.
        raise InputError(_explained(min(errors, key=lambda error: error.validator != "additionalProperties")))
    if config["keypoints"]["source"] == "head" and config["preset"] != "trained":
        raise InputError("`keypoints.source: head` needs `preset: trained`.")
    if not isinstance(config["epsilon"], list):
        config["epsilon"] = [config["epsilon"]]
    return config


def defaults(*layers: Config) -> Config:
    """Settings outside a workflow, which need no name and no dataset. Later layers win."""
    return completed({"name": "api", "dataset": {"bop": "."}} | merged(*layers))


def merged(*layers: Config) -> Config:
    result: Config = {}
    for layer in layers:
        for key, value in layer.items():
            both_nest = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both_nest else value
    return result


def read_settings(path: Path) -> Config:
    settings = read_document(path)
    if not isinstance(settings, dict):
        raise InputError(f"{path}: must hold settings as `key: value` lines.")
    return settings


def _with_text_keys(node: Any) -> Any:
    if isinstance(node, dict):
        return {str(key): _with_text_keys(value) for key, value in node.items()}
    return (
        [_with_text_keys(item) for item in node]
        if isinstance(node, list | tuple)
        else os.fspath(node)
        if isinstance(node, Path)
        else node
    )


def _spelled_out(text: str, rule: Config, folder: Path) -> str:
    if text.lower() in rule.get("words", []) + rule.get("enum", []):
        return text.lower()
    if not (rule.get("path") and text):
        return text
    here = Path(text).expanduser()
    beside = folder / here
    if here.exists() and beside.exists() and not here.samefile(beside):
        raise InputError(f"`{text}` is both here and beside the config file. Give its full path.")
    return str(beside if beside.exists() and not here.exists() else here)


def _dotted(path: Sequence[Any]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def _explained(error: ValidationError) -> str:
    if error.validator != "additionalProperties":
        cause = (
            error.schema["mend"]
            if error.validator == "pattern" and "mend" in error.schema
            else f"{error.message}."
        )
        return f"Config key `{_dotted(error.absolute_path) or '(top level)'}`: {cause}"
    known = list(error.schema["properties"])
    if list(error.absolute_path) == ["dataset"] and "objects" in known:
        known += ["bop", "made_up"]
    key = next(key for key in error.instance if key not in error.schema["properties"])
    close = difflib.get_close_matches(key.lower(), known, 1)
    mend = f"Did you mean `{close[0]}`?" if close else f"The keys there are {', '.join(known)}."
    return f"Config key `{_dotted([*error.absolute_path, key])}` is unknown. {mend}"
