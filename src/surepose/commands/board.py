"""surepose board"""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from surepose.errors import InputError
from surepose.geometry.board import PAPERS
from surepose.io.files import replacing

PIXELS_PER_MM = 20


def board(file: Path, paper: str) -> None:
    if file.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"{file}: a board is saved as .pdf or .png. Give it such a name.")
    if file.exists():
        raise InputError(f"{file}: exists. Give another name, or remove it.")
    pattern, page_mm = PAPERS[paper]
    page = Image.fromarray(pattern.page(page_mm, PIXELS_PER_MM))
    width, height = pattern.size_mm
    advice = (
        f"Print at 100%: the pattern must be {width:g} x {height:g} mm, a square {pattern.square_mm:g} mm."
    )
    below = page.width / 2, page.height / 2 + (height / 2 + 6) * PIXELS_PER_MM
    ImageDraw.Draw(page).text(
        below, f"surepose board. {advice}", 0, ImageFont.load_default(3 * PIXELS_PER_MM), "mm"
    )
    with replacing(file) as draft:
        page.convert("1", dither=Image.Dither.NONE).save(draft, dpi=(25.4 * PIXELS_PER_MM,) * 2)
    print(f"Wrote {file}, for {paper.title()} paper. {advice}\nFix it to something flat.")
