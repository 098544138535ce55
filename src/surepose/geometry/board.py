"""The ChArUco boards that can be printed. Each has markers of its own, so a photo tells which it shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from surepose.geometry.poses import Array

MARKERS = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_250)
MARKER_SHARE = 0.66  # of a square's side


@dataclass(frozen=True)
class Board:
    """Its frame starts at the pattern's top left corner: x to the right, y down, z into the paper."""

    squares: tuple[int, int]
    square_mm: float
    first_marker: int

    @property
    def size_mm(self) -> Array:
        return self.square_mm * np.array(self.squares)

    @property
    def middle(self) -> Array:
        return np.r_[self.size_mm / 2, 0]

    @property
    def markers(self) -> Array:
        return self.first_marker + np.arange(self.squares[0] * self.squares[1] // 2, dtype=np.int32)

    def charuco(self) -> cv2.aruco.CharucoBoard:
        side = self.square_mm
        return cv2.aruco.CharucoBoard(self.squares, side, MARKER_SHARE * side, MARKERS, self.markers)

    def page(self, page_mm: tuple[float, float], pixels_per_mm: int) -> Array:
        """A grey picture of a whole page, with the pattern in its middle."""
        width, height = (self.size_mm * pixels_per_mm).round().astype(int).tolist()
        across, down = ((page_mm - self.size_mm) / 2 * pixels_per_mm).round().astype(int).tolist()
        pattern = self.charuco().generateImage((width, height))
        return np.pad(pattern, ((down, down), (across, across)), constant_values=255)


SMALL, MEDIUM, LARGE = Board((10, 7), 25.0, 0), Board((15, 10), 25.0, 35), Board((13, 9), 40.0, 110)
BOARDS = SMALL, MEDIUM, LARGE
PAPERS = {
    "a4": (SMALL, (297.0, 210.0)),
    "letter": (SMALL, (279.4, 215.9)),
    "a3": (MEDIUM, (420.0, 297.0)),
    "tabloid": (MEDIUM, (431.8, 279.4)),
    "a2": (LARGE, (594.0, 420.0)),
}
