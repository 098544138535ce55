"""STL, ASCII or binary. Facet colours have two rival conventions, so they are not read."""

import re
from pathlib import Path

import numpy as np

from surepose.io.mesh_formats.parts import Part, check_face_count, parse_numbers

FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
HEADER_BYTES = 84


def read_stl(content: bytes, path: Path) -> list[Part]:
    # Many binary files start with "solid" too, but only they hold zero bytes.
    if b"\0" in content[:512]:
        count = int.from_bytes(content[80:HEADER_BYTES], "little")
        spare = len(content) - HEADER_BYTES - count * FACET.itemsize
        if spare < 0:
            raise ValueError("it ends before all the facets that its header declares")
        if spare % FACET.itemsize == 0:  # streaming writers leave the count at zero
            count = count or spare // FACET.itemsize
        check_face_count(count, path)
        corners = np.frombuffer(content, FACET, count, HEADER_BYTES)["corners"].astype(float)
    else:
        text = content.lower()
        if text.rfind(b"endsolid") <= text.rfind(b"endfacet"):
            raise ValueError("it does not end with `endsolid`")
        count = text.count(b"endloop")
        check_face_count(count, path)
        corners = parse_numbers(b" ".join(re.findall(rb"vertex\s+([-+.\dni]\S*\s+\S+\s+\S+)", text)))
        if len(corners) != 9 * count:
            raise ValueError("a facet does not have three vertices")
    return [Part(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))]
