"""Filling the page's template. Everything put into it is escaped."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2

from surepose.io.digests import file_digest

TEMPLATES = Path(__file__).with_name("templates")
MISSING = "–"


def template_digests() -> list[str]:
    return [file_digest(path) for path in sorted(TEMPLATES.glob("[!.]*"))]


def render_page(**content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": _percent, "amount": _amount, "whole": _whole, "embedded": _embedded}
    return environment.get_template("page.html").render(content)


def _is_missing(value: Any) -> bool:
    return value is None or isinstance(value, jinja2.Undefined) or math.isnan(value)


def _percent(share: Any, decimals: int = 1) -> str:
    return MISSING if _is_missing(share) else f"{share:.{decimals}%}"


def _amount(value: Any, unit: str = "") -> str:
    if _is_missing(value):
        return MISSING
    return "∞" if math.isinf(value) else f"{value:,.{1 if value < 100 else 0}f}{unit}"


def _whole(value: Any) -> str:
    return MISSING if _is_missing(value) else f"{value:,.0f}"


def _embedded(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
