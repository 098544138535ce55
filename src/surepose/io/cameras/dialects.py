"""The dialects that calibration tools write, each turned into plain keys and values."""

import codecs
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from surepose.errors import InputError
from surepose.io.documents import MAX_YAML_MB, StrictLoader, parse_json, parse_yaml, read_bytes


class CalibrationLoader(StrictLoader):
    """Takes OpenCV's tagged matrices as plain mappings."""


CalibrationLoader.add_multi_constructor(
    "tag:yaml.org,2002:opencv-", lambda loader, _, node: loader.construct_mapping(node, deep=True)
)


def read_camera_document(path: Path) -> Any:
    content = read_bytes(path, MAX_YAML_MB)
    suffix = Path(path).suffix.lower()
    if suffix == ".json":
        return parse_json(re.sub(rb"(?m)^[ \t]*//.*", b"", content), path)  # OpenCV writes comments
    if suffix == ".xml":
        try:
            root = ElementTree.fromstring(content)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise InputError(f"{path}: not valid XML ({error}). Mend it there.") from None
        return _xml_value(root, path)
    # OpenCV's first line and its `key:value` are not YAML. Line numbers are kept.
    content, is_opencv = re.subn(rb"(?m)^%YAML[: ]1\.\d", b"", content.removeprefix(codecs.BOM_UTF8))
    if is_opencv:
        content = re.sub(rb"(?m)^([ \t]*[\w.]+):(?=\S)", rb"\1: ", content)
    # A topic dump repeats its message, and the last may have been cut short.
    if header := re.search(rb"(?m)^header:", content):
        content = content[: header.end()] + content[header.end() :].partition(b"\n---")[0]
    documents = parse_yaml(content, path, CalibrationLoader)
    if len(documents) != 1:
        raise InputError(f"{path}: holds {len(documents)} YAML documents. Give one camera's calibration.")
    return documents[0]


def _xml_value(element: ElementTree.Element, path: Path) -> Any:
    if not len(element):
        words = (element.text or "").replace('"', "").split()
        return words[0] if len(words) == 1 else words
    values = {child.tag: _xml_value(child, path) for child in element}
    if len(values) < len(element) and "_" not in values:  # OpenCV tags the items of a list `_`
        raise InputError(f"{path}: a tag appears twice in <{element.tag}>. Keep one.")
    return values
