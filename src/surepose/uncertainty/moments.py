"""Polynomials in a pose (R, t) up to degree 4, in a basis that has the equations of SO(3) built in.

R is written by its quaternion (u, w), and w² as 1 - |u|². A polynomial of degree d in R is then a sum of
monomials in u of degree up to 2 d, each times w if its degree is odd. Of the 1820 monomials in the 12
entries of (R, t), that leaves 742 independent ones, and no equalities for the solver to meet.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy import sparse

from surepose.geometry.poses import Array

Monomial = tuple[int, ...]  # the powers of u, then of t


@cache
def monomials(degree: int) -> dict[Monomial, int]:
    """Each basis monomial's position. A lower degree's monomials come first, in the same order."""
    found = list(monomials(degree - 1)) if degree else []
    for t in product(range(degree + 1), repeat=3):
        found += [
            u + t for u in product(range(2 * degree + 1), repeat=3) if (sum(u) + 1) // 2 + sum(t) == degree
        ]
    return {monomial: position for position, monomial in enumerate(found)}


def products(degree: int, u_scale: float) -> sparse.csr_array:
    """Row i n + j is monomial i times monomial j of the n up to `degree`, in the variable u / u_scale."""
    factors, results = monomials(degree), monomials(2 * degree)
    entries = []
    for row, (first, second) in enumerate(product(factors, repeat=2)):
        powers = tuple(a + b for a, b in zip(first, second))
        entries.append((1.0, row, results[powers]))
        if sum(first[:3]) % 2 and sum(second[:3]) % 2:
            for axis in range(3):
                raised = tuple(power + 2 * (axis == place) for place, power in enumerate(powers))
                entries.append((-(u_scale**2), row, results[raised]))
    values, rows, columns = zip(*entries)
    return sparse.csr_array((values, (rows, columns)), shape=(len(factors) ** 2, len(results)))


def linear_pose(u_scale: float, t_centre: Array, t_scales: Array) -> tuple[Array, Array]:
    """R (3, 3, 13) and t (3, 13) in the degree-1 monomials of u / u_scale and (t - t_centre) / t_scales."""
    basis, powers = monomials(1), np.eye(6, dtype=int)
    R, t = np.zeros((3, 3, len(basis))), np.zeros((3, len(basis)))
    R[:, :, 0], t[:, 0] = np.eye(3), t_centre
    turns = np.cross(np.eye(3)[None], np.eye(3)[:, None])  # turns[i] y = e_i × y
    # R = I + 2 w [u]× + 2 [u]×²
    for i in range(3):
        t[i, basis[tuple(powers[3 + i])]] = t_scales[i]
        R[:, :, basis[tuple(powers[i])]] = 2 * u_scale * turns[i]
        for j in range(3):
            R[:, :, basis[tuple(powers[i] + powers[j])]] += 2 * u_scale**2 * turns[i] @ turns[j]
    return R, t
