"""STL, ASCII or binary. Facet colours have two rival conventions, so they are not read."""

import re
from io import BytesIO, StringIO
from pathlib import Path

from trimesh.exchange.stl import HeaderError, load_stl_ascii, load_stl_binary

from surepose.io.meshes.pieces import Piece, check_face_count

HEADER_BYTES, FACET_BYTES = 84, 50


def read_stl(content: bytes, path: Path) -> list[Piece]:
    # trimesh would take a cut binary file for ASCII. Only binary files hold zero bytes.
    if b"\0" in content[:512]:
        count, padding = divmod(len(content) - HEADER_BYTES, FACET_BYTES)
        check_face_count(count, path)
        try:
            loaded = load_stl_binary(BytesIO(content[: len(content) - padding]))
        except HeaderError:
            raise ValueError("it does not hold the number of facets that its header declares") from None
    else:
        count = len(re.findall(rb"(?i)outer\s+loop", content))
        check_face_count(count, path)
        loaded = load_stl_ascii(StringIO(content.decode("latin-1"), newline=None))
    solids = loaded.get("geometry", {"": loaded}).values()
    if sum(len(solid["faces"]) for solid in solids) != count:
        raise ValueError("a facet is incomplete, or `endsolid` is missing")
    return [Piece(solid["vertices"].astype(float), solid["faces"]) for solid in solids]
