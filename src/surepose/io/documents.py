"""JSON and YAML files, read strictly, with errors that name the file and the line."""

import json
import math
import re
import reprlib
from pathlib import Path
from typing import Any

import yaml

from surepose.errors import InputError

MAX_JSON_MB = 1000
MAX_YAML_MB = 10
YAML_MENDS = {
    "\t": "Use spaces, not tabs.",
    "```": "Remove the ``` lines.",
    "\xa0": "Retype the no-break space on this line or the one before.",
}
JSON_MENDS = {
    "```": "Remove the ``` lines.",
    "\xa0": "Retype the no-break space.",
    **dict.fromkeys(("//", "/*", "#"), "Remove the comment."),
    **dict.fromkeys("'“”", "Use straight double quotes."),
}


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """The content of a file that exists, is not empty and is within the limit."""
    path = Path(path)
    try:
        size = path.stat().st_size
        if size > limit_mb * 10**6:
            raise InputError(f"{path}: is {size / 1e6:.0f} MB; the limit for such a file is {limit_mb} MB.")
        content = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if not content:
        raise InputError(f"{path}: the file is empty. Save or copy it again.")
    return content


def read_json(path: Path) -> Any:
    return parse_json(read_bytes(path, MAX_JSON_MB), path)


def read_yaml(path: Path) -> Any:
    """The file's one document, or None if it holds nothing."""
    if Path(path).is_file() and not Path(path).stat().st_size:
        return None
    documents = parse_yaml(read_bytes(path, MAX_YAML_MB), path)
    if len(documents) > 1:
        raise InputError(f"{path}: holds {len(documents)} YAML documents. Remove the `---` between them.")
    return documents[0] if documents else None


def read_document(path: Path) -> Any:
    """JSON or YAML, by the file's suffix."""
    return read_json(path) if Path(path).suffix.lower() == ".json" else read_yaml(path)


def parse_json(content: bytes, path: Path) -> Any:
    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            key, line = _first_repeated_key(content.decode(json.detect_encoding(content)))
            raise InputError(f"{path}, line {line}: the key {key} appears twice. Keep one.")
        return mapping

    try:
        return json.loads(content, object_pairs_hook=unique_keys)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        mend = _json_mend(error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos :][:3])
        raise InputError(f"{path}, {place}: not valid JSON ({error.msg}). {mend}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: is nested too deeply or holds an absurdly long number.") from None


def _json_mend(before: str, here: str) -> str:
    if not here:
        return "The file stops early; save or copy it again."
    if (before + here).startswith((",]", ",}")):
        return "Remove the comma before the closing bracket."
    return next((mend for start, mend in JSON_MENDS.items() if here.startswith(start)), "Mend it there.")


def _first_repeated_key(text: str) -> tuple[str, int]:
    """Python's parser gives its hooks no position, so the key is looked for again."""
    open_objects: list[set[str]] = []
    for token in re.finditer(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}]', text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            key = json.loads(token[1])
            if key in open_objects[-1]:
                break
            open_objects[-1].add(key)
    return token[1], text.count("\n", 0, token.start()) + 1


class StrictLoader(yaml.SafeLoader):
    """Refuses repeated keys. As in YAML 1.2, 1e-3 is a number, 010 is ten and a date is text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key_node, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key_node, yaml.ScalarNode) and not key_node.tag.endswith(":merge"):
                key = self.construct_object(key_node)
                if key in seen:
                    problem = f"the key `{key}` appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
                seen.add(key)
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        return int(node.value, 16 if "x" in node.value else 10)


_TAG = "tag:yaml.org,2002:"
StrictLoader.yaml_implicit_resolvers = {
    first: [
        rule for rule in rules if rule[0].removeprefix(_TAG) not in ("int", "float", "timestamp", "value")
    ]
    for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
StrictLoader.add_implicit_resolver(
    _TAG + "int", re.compile(r"(?:[-+]?[0-9]+(?:_[0-9]{3})*|0x[0-9a-fA-F]+)$"), list("-+0123456789")
)
StrictLoader.add_implicit_resolver(
    _TAG + "float",
    re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\.(?i:inf|nan))$"),
    list("-+0123456789."),
)
StrictLoader.add_constructor(_TAG + "int", StrictLoader.construct_decimal)


def parse_yaml(content: bytes, path: Path, loader: type[StrictLoader] = StrictLoader) -> list[Any]:
    """Every document that is not empty."""
    try:
        return [document for document in yaml.load_all(content, loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        nearby = b"".join(content.splitlines()[max(line - 1, 0) : line + 1])
        mend = next((mend for text, mend in YAML_MENDS.items() if text.encode() in nearby), "Mend it there.")
        raise InputError(f"{path}, line {line + 1}: not valid YAML ({error.problem}). {mend}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML ({error}).") from None


def as_number(value: Any, where: str) -> float:
    """A finite number, which may be in quotes. `where` names the file and the field."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where} must be a finite number such as 12.5, not {reprlib.repr(value)}.")
    return number


def as_whole_number(value: Any, where: str) -> int:
    number = as_number(value, where)
    if number < 0 or not number.is_integer():
        raise InputError(f"{where} must be a whole number, 0 or more, not {reprlib.repr(value)}.")
    return int(number)


def as_numbers(value: Any, where: str, count: int | None = None) -> list[float]:
    """The numbers of a list, or of a list of rows, row by row."""
    if not isinstance(value, list):
        raise InputError(f"{where} must be a list of numbers in square brackets, not {reprlib.repr(value)}.")
    rows = [row if isinstance(row, list) else [row] for row in value]
    if len({len(row) for row in rows}) > 1:
        raise InputError(f"{where} has rows of different lengths. Give each row the same number of values.")
    numbers = [as_number(item, f"{where}: each value") for row in rows for item in row]
    if count is not None and len(numbers) != count:
        raise InputError(f"{where} must have {count} numbers, not {len(numbers)}.")
    return numbers


def as_fields(value: Any, where: str) -> dict[str, Any]:
    """A mapping with its keys in lower case, for formats whose keys are fixed words."""
    if value is None:
        raise InputError(f"{where} is empty. Give its keys and values.")
    if not isinstance(value, dict):
        raise InputError(f"{where} must hold keys with values, not {reprlib.repr(value)}.")
    fields = {str(key).strip().lower(): item for key, item in value.items()}
    if len(fields) < len(value):
        raise InputError(f"{where} has a key twice, in different letter case or spacing. Keep one.")
    return fields
