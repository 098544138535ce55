"""A mesh as the estimator works with it."""

from dataclasses import dataclass

from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh
from surepose.mesh.symmetries import Symmetries


@dataclass(frozen=True, eq=False)
class Part:
    """Everything here is in the centred frame: the file's axes, with the origin at the bounding box's centre.

    Rotating about a far origin would mix rotation into translation, and waste floating-point precision.
    """

    key: str  # a digest of all that poses depend on
    mesh: Mesh  # reduced, for rendering
    low_poly: Mesh  # reduced further, to about a face a pixel in the refiner's small pictures
    mesh_key: str  # a digest of `mesh`
    source_digest: str  # of the mesh's files and units
    centre: Array  # in the file's frame
    hull: Array  # of the unreduced mesh, since bounds speak of every point of it
    symmetries: Symmetries
    near_symmetries: Array  # (n, 4, 4) motions after which it looks almost the same
    symmetry_description: str
    point: Array  # where translation bounds are measured

    def to_file_frame(self, pose: Pose) -> Pose:
        return pose @ Pose.shift(-self.centre)

    def from_file_frame(self, pose: Pose) -> Pose:
        return pose @ Pose.shift(self.centre)
