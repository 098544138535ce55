"""The verifier's examples on renders. The refiner starts from made-up poses, so no backbone is needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo, intrinsics
from surepose.geometry.poses import Array, Pose, unit
from surepose.mesh.mesh import Mesh
from surepose.mesh.part import Part
from surepose.mesh.resting import resting_ups
from surepose.mesh.symmetries import Symmetries
from surepose.pose.refinement.align import aligned
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner, tilted_away
from surepose.render.raster import draw
from surepose.render.synthetic.blobs import random_blob, waves
from surepose.render.synthetic.designs import Design, mirrored, random_designs
from surepose.render.synthetic.patterns import random_colour
from surepose.render.synthetic.scenes import Scenes
from surepose.render.synthetic.shapes import printed, random_lump
from surepose.render.synthetic.tabletops import SIZE, Placed, random_table, tabletop, through_camera
from surepose.training.verifier_examples import Example

FAMILIES = (0.2, 0.27, 0.15, 0.13, 0.12, 0.13)  # the shares of the machined bodies, then that of blobs
BLOB = len(FAMILIES) - 1
STEEL_FAMILIES, THIN_FAMILIES = (0.2, 0.45, 0.1, 0.17, 0.08), (0.15, 0.45, 0.03, 0.07, 0.3)
SUNLIT_FAMILIES = (0.15, 0.2, 0.3, 0.35)
STRIP = 130  # pixels
LEAST_VISIBLE = 0.3
LEAST_DIFFERENCE = 14  # visible pixels: a pose or a revision that changes fewer cannot be told from the truth


def varied_examples(seed: int, photos: Sequence[Array] = ()) -> Iterator[Example]:
    """Of one made-up part, in three photos that show it and two that do not. `photos` are backgrounds."""
    rng = np.random.default_rng([1, seed])
    family = int(rng.choice(len(FAMILIES), p=FAMILIES))
    design, revision = _designs(family, rng)
    paint = rng.choice(["bare", "plain", "print"], p=[0.68, 0.25, 0.07])
    colour, label = random_colour(rng), int(rng.integers(1000))

    def part_from(each: Design) -> Part:
        mesh = each.mesh
        if paint == "bare":
            mesh = replace(mesh, colours=None)
        elif family != BLOB:
            mesh = printed(mesh, label) if paint == "print" else _painted(mesh, colour)
        exact, near = each.symmetries, each.near_symmetries
        if mesh.textures:
            exact, near = Symmetries(), np.concatenate([exact.discrete, near])
        return _part(Design(mesh, exact, near))

    part = part_from(design)
    others = {"revision": revision, "other part": _designs(family, rng)[0]}
    look_alikes = {kind: part_from(each) for kind, each in others.items() if each}
    for number in range(3):
        yield from _present(part, look_alikes, family, photos, False, rng)
        look_alikes.pop("other part", None)
        if number:
            yield from _absent(part, photos, rng)


def steel_examples(seed: int, photos: Sequence[Array] = ()) -> Iterator[Example]:
    """Of a bare, grey part that is seldom hidden, on a grey bench or any table."""
    rng = np.random.default_rng([2, seed])
    family = int(rng.choice(len(STEEL_FAMILIES), p=STEEL_FAMILIES))
    design, revision = random_designs(rng, family)
    others = {"revision": revision, "mirror image": mirrored(design, int(rng.integers(3)))}
    for _ in range(3):
        look_alikes = {kind: _part(each) for kind, each in others.items() if each}
        yield from _present(_part(design), look_alikes, family, photos, True, rng)


def sunlit_examples(seed: int, photos: Sequence[Array] = ()) -> Iterator[Example]:
    """Of parts in Blender's clutter, where hard shadows draw edges that no mesh has, and steps vanish."""
    rng = np.random.default_rng([5, seed])
    parts = []
    for family in rng.choice(len(SUNLIT_FAMILIES), 10, p=SUNLIT_FAMILIES):
        mesh, exact, near = random_designs(rng, family)[0]
        mesh = mesh.moved(Pose.shift(np.zeros(3)), rng.uniform(100, 170) / mesh.diameter)
        paint = rng.choice(["bare", "plain", "print"], p=[0.45, 0.35, 0.2])
        if paint == "print":
            mesh, exact = printed(mesh, int(rng.integers(3, 1000))), Symmetries()
        parts.append(
            _part(Design(_painted(mesh, random_colour(rng)) if paint == "plain" else mesh, exact, near))
        )
    scenes = Scenes([part.mesh for part in parts], 1000 + seed)
    for number in range(3):
        image, labels = scenes.photo(number)
        photo = Photo(image, Camera(scenes.K))
        for part, label in zip(parts, labels):
            if label.visible_fraction > LEAST_VISIBLE:
                fits = _refined(
                    HypothesisRefiner(photo, part), [_disturbed(label.pose, 0.05, part, rng)], (1, 1)
                )
                yield from (Example("sunlit", photo, part, fit, [label.pose]) for fit in fits)


def absent_examples(seed: int, photos: Sequence[Array] = ()) -> Iterator[Example]:
    """The best of many starts of a thin part where there is none, as a search would find them."""
    rng = np.random.default_rng([3, seed])
    part = _part(random_designs(rng, int(rng.choice(len(THIN_FAMILIES), p=THIN_FAMILIES)))[0])
    if photos and rng.random() < 0.75:
        image = photos[rng.integers(len(photos))]
    else:
        image = np.hstack([through_camera(random_table(rng, plain_share=0), rng) for _ in range(2)])
    photo = Photo(image, Camera(intrinsics(600, 1) + np.outer([*image.shape[1::-1], 0], [0, 0, 0.5])))
    sizes = np.exp(rng.uniform(np.log(70), np.log(400), 24))
    starts = [_along_line(photo, part, 600 * part.mesh.diameter / size, rng) for size in sizes]
    fits = _refined(HypothesisRefiner(photo, part), starts, (10, 5, 4, 3, 3))
    yield from (Example("absent", photo, part, fit, []) for fit in fits)


def cut_off_examples(seed: int, photos: Sequence[Array] = ()) -> Iterator[Example]:
    """As `absent_examples`, in strips so narrow that much of the part lies beyond the photo's border."""
    rng = np.random.default_rng([4, seed])
    strips = [photo[rng.integers(len(photo) - STRIP) :][:STRIP].copy() for photo in photos]
    return absent_examples(int(rng.integers(10**6, 10**9)), strips)


def _part(design: Design) -> Part:
    mesh, exact, near = design
    return Part("", mesh, mesh, "", "", np.zeros(3), mesh.hull, exact, near, "", np.zeros(3))


def _designs(family: int, rng: np.random.Generator) -> tuple[Design, Design | None]:
    if family == BLOB:
        return Design(random_blob(rng), Symmetries(), np.zeros((0, 4, 4))), None
    return random_designs(rng, family)


def _painted(mesh: Mesh, colour: Array) -> Mesh:
    return replace(mesh, colours=np.tile(colour.astype(np.float32), (len(mesh.vertices), 1)))


def _as_made(mesh: Mesh, family: int, rng: np.random.Generator) -> Mesh:
    """The real thing is a little out of shape, more so if its mesh is a scan, and may have another colour."""
    if not mesh.has_colour and rng.random() < 0.03:
        return printed(mesh, int(rng.integers(1000)))
    if not mesh.has_colour or (not mesh.textures and rng.random() < 0.12):
        mesh = _painted(
            mesh, random_colour(rng) if rng.random() < 0.5 else np.full(3, rng.uniform(0.4, 0.95))
        )
    warp = rng.uniform(0, 0.012) if family == BLOB else rng.choice([0, 0, 0.002, 0.006])
    bends = waves(rng, mesh.vertices / mesh.diameter, 6 if family == BLOB else 2)
    return replace(mesh, vertices=mesh.vertices + warp * mesh.diameter * bends)


def _framing(diameter: float, rng: np.random.Generator) -> tuple[Array, float]:
    """A camera's matrix, and the distance at which the part has a usual size in its photo."""
    distance = diameter * np.exp(rng.uniform(np.log(2), np.log(10)))
    return intrinsics(rng.uniform(55, 210) * distance / diameter, SIZE), distance


def _neighbours(mesh: Mesh, pose: Pose, count: int, rng: np.random.Generator) -> list[Placed]:
    """Lumps and further copies, before the part and behind it."""
    things = []
    for _ in range(count):
        other = mesh if rng.random() < 0.25 else random_lump(rng, mesh.diameter * rng.uniform(0.4, 1.1))
        aside = unit(rng.normal(size=2)) * rng.uniform(0.3, 0.7)
        shift = mesh.diameter * np.r_[aside, rng.choice([-0.6, -0.6, 0.6])]
        things.append((other, Pose(Rotation.random(None, rng).as_matrix(), pose.t + shift)))
    return things


def _present(
    part: Part,
    others: dict[str, Part],
    family: int,
    photos: Sequence[Array],
    is_steel: bool,
    rng: np.random.Generator,
) -> Iterator[Example]:
    K, distance = _framing(part.mesh.diameter, rng)
    elevation = np.radians(rng.uniform(25, 90))
    up, turn = np.array([0, -np.cos(elevation), -np.sin(elevation)]), Rotation.random(None, rng)
    if rng.random() < 0.6 and len(rests := resting_ups(part.mesh)):
        turn = Rotation.from_rotvec(up * rng.uniform(0, 7)) * Rotation.align_vectors(up, rng.choice(rests))[0]
    aside = rng.normal(0, rng.choice([8, 8, 8, 8, 60]), 2).clip(-SIZE / 2, SIZE / 2) / K[0, 0]
    truth, made = Pose(turn.as_matrix(), distance * np.r_[aside, 1]), _as_made(part.mesh, family, rng)
    if is_steel:
        made = _painted(part.mesh, np.full(3, rng.uniform(0.5, 0.9)))
    crowd = rng.choice(4, p=[0.85, 0.1, 0.05, 0] if is_steel else [0.55, 0.2, 0.15, 0.1])
    things, table = [(made, truth), *_neighbours(made, truth, crowd, rng)], random_table(rng, photos)
    if is_steel and rng.random() < 0.4:
        table[:] = rng.uniform(0.3, 0.6) + rng.normal(0, 0.01, 3)
    image, visible = tabletop(things, up, table, K, 0.8 if is_steel else 0.4, rng)
    shown = draw(part.mesh, truth, K, (SIZE, SIZE))
    if visible.sum() <= LEAST_VISIBLE * shown.mask.sum():
        return
    photo, truths = Photo(image, Camera(K)), [pose for mesh, pose in things if mesh is made]

    def is_visibly_other(mesh: Mesh, pose: Pose) -> bool:
        drawn = draw(mesh, pose, K, (SIZE, SIZE))
        differs = (
            np.abs(drawn.normals - shown.normals).sum(2) + np.abs(drawn.albedo - shown.albedo).sum(2) > 0.4
        )
        differs |= np.abs(drawn.depth - shown.depth) > 0.05 * part.mesh.diameter
        return np.count_nonzero(differs & (visible | ~shown.mask)) >= LEAST_DIFFERENCE

    refiner = HypothesisRefiner(photo, part)
    right = _refined(refiner, [_disturbed(truth, 0.1, part, rng)], (1, 1))
    yield from (Example("near", photo, part, fit, truths) for fit in right)
    flips = [truth @ Pose.from_matrix(each) for each in rng.permutation(part.near_symmetries)[:2]]
    flips = [pose for pose in flips if is_visibly_other(part.mesh, pose)]
    for start in flips + [pose for fit in right for pose in tilted_away(fit)]:
        yield from (Example("flip", photo, part, fit, truths) for fit in _refined(refiner, [start], (1,)))
    turned = [
        truth.R @ R for R in rng.permutation(Rotation.create_group("O").as_matrix())[: rng.choice([0, 4])]
    ]
    starts = [Pose(R, truth.t) for R in turned if is_visibly_other(part.mesh, Pose(R, truth.t))]
    starts = [_disturbed(pose, 0.2, part, rng) for pose in starts]
    yield from (Example("turned", photo, part, fit, truths) for fit in _refined(refiner, starts, (2, 1, 1)))
    for kind, other in others.items():
        start = Pose(
            truth.R, truth.t * (other.mesh.diameter / part.mesh.diameter if kind == "other part" else 1)
        )
        if kind == "mirror image":
            start = _mirror_start(part.mesh, other.mesh, truth, rng)
        if is_visibly_other(other.mesh, start):
            fits = _refined(HypothesisRefiner(photo, other), [_disturbed(start, 0.04, part, rng)], (1,))
            yield from (Example(kind, photo, other, fit, []) for fit in fits)


def _mirror_start(mesh: Mesh, mirror_image: Mesh, truth: Pose, rng: np.random.Generator) -> Pose:
    """A mirror image has the part's outline when its depths are reversed, or shares its largest face."""
    flip = np.diag(np.sign((mesh.vertices * mirror_image.vertices).sum(0)))
    if rng.random() < 0.5:
        return Pose((np.eye(3) - 2 * np.outer(*[unit(truth.t)] * 2)) @ truth.R @ flip, truth.t)
    underside = mesh.vertices[:, 2].min()
    return truth @ Pose(np.diag([1.0, 1, -1]) @ flip, np.array([0, 0, 2 * underside + 3]))


def _absent(part: Part, photos: Sequence[Array], rng: np.random.Generator) -> Iterator[Example]:
    K, distance = _framing(part.mesh.diameter, rng)
    table = random_table(rng, photos, plain_share=0.04) * (rng.random() > 0.02)
    photo = Photo(through_camera(table, rng), Camera(K))
    starts = [_along_line(photo, part, distance, rng) for _ in range(7)]
    fits = _refined(HypothesisRefiner(photo, part), starts, (3, 2, 1))
    yield from (Example("absent", photo, part, fit, []) for fit in fits)


@lru_cache(1)
def _lines(photo: Photo) -> Array | None:
    return cv2.HoughLinesP(cv2.Canny(photo.image, 60, 150), 1, np.pi / 180, 30, None, 30, 4)


def _along_line(photo: Photo, part: Part, distance: float, rng: np.random.Generator) -> Pose:
    """A search settles where the part's length lies along one of the photo's straight edges."""
    lines, corner = _lines(photo), np.array(photo.image.shape[1::-1])
    ends = rng.uniform(60, corner - 60, (2, 2)) if lines is None else rng.choice(lines).reshape(2, 2)
    along = unit(np.r_[ends[1] - ends[0], 0.0] + [1e-3, 0, 0])
    length = np.linalg.svd(part.hull - part.hull.mean(0), full_matrices=False)[2][0]
    turn = Rotation.from_rotvec(along * rng.uniform(0, 7)) * Rotation.align_vectors(along, length)[0]
    middle = ends.mean(0).clip(40, corner - 40) + rng.normal(0, 5, 2)
    return Pose(
        turn.as_matrix(), np.linalg.solve(photo.camera.K, [*middle, 1]) * distance * rng.uniform(1, 1.8)
    )


def _disturbed(pose: Pose, amount: float, part: Part, rng: np.random.Generator) -> Pose:
    shift = amount * rng.normal(0, [0.2 * part.mesh.diameter] * 2 + [0.3 * pose.t[2]])
    return Pose(Rotation.from_rotvec(rng.normal(0, amount, 3)).as_matrix() @ pose.R, pose.t + shift)


def _refined(refiner: HypothesisRefiner, starts: Sequence[Pose], survivors: Sequence[int]) -> list[Fit]:
    fits = refiner.rounds(refiner.step(starts), survivors)
    return [aligned(refiner.photo, refiner.part.mesh, fit.thinned()) for fit in fits]
