"""How much work goes into one pose."""

from dataclasses import dataclass

from surepose.mesh.mesh import Mesh


@dataclass(frozen=True)
class Preset:
    templates: int  # how many of the best templates give hypotheses
    matched: int  # how many of those give a second one, by matches and PnP
    survivors: tuple[int, ...]  # how many hypotheses go into each further refinement step
    resting: int = 0  # how many more a doubtful part gets once the plane that it rests on is known

    def suited_to(self, mesh: Mesh) -> "Preset":
        """Without colour, more views look alike."""
        if mesh.has_colour:
            return self
        more = [round(1.6 * count) for count in (self.templates, self.matched, *self.survivors)]
        return Preset(more[0], more[1], tuple(more[2:]), self.resting)


PRESETS = {
    "default": Preset(templates=8, matched=4, survivors=(4, 3, 2), resting=10),
    "fast": Preset(templates=2, matched=1, survivors=(1, 1)),
}
PRESETS["trained"] = PRESETS["default"]  # with each part's own head and refiner
