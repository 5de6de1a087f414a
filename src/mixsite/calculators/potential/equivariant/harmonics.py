"""Real spherical harmonics and their Clebsch-Gordan coefficients, in the basis of e3nn.

The polar axis is y, so that degree 1 is (x, y, z). Each harmonic has a mean square of 1.
"""

from functools import cache
from itertools import product
from math import comb, factorial, prod

import numpy as np
from numpy.polynomial import Legendre, Polynomial

MAX_DEGREE = 3
DEGREES = range(MAX_DEGREE + 1)
POWERS = np.array([powers for powers in product(DEGREES, repeat=3) if sum(powers) <= MAX_DEGREE])
"""(monomials, 3): the powers of x, y and z."""


def harmonics(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of unit vectors (3, n): all harmonics (16, n), and their gradients (3, 16, n)."""
    squares = directions * directions
    x, y, z = np.stack([np.ones_like(squares), directions, squares, squares * directions], axis=1)
    monomials = x[POWERS[:, 0]] * y[POWERS[:, 1]] * z[POWERS[:, 2]]
    both = _polynomials().astype(directions.dtype) @ monomials
    return both[0], both[1:]


@cache
def _polynomials() -> np.ndarray:
    """(4, 16, monomials): the coefficients of the harmonics, then of their three derivatives."""
    cube = np.zeros((MAX_DEGREE + 2,) * 3 + ((MAX_DEGREE + 1) ** 2,))
    for degree in DEGREES:
        for order in range(-degree, degree + 1):
            m = abs(order)
            norm = (
                (2 * degree + 1) * (2 if m else 1) * factorial(degree - m) / factorial(degree + m)
            )
            polar = norm**0.5 * Legendre.basis(degree).convert(kind=Polynomial).deriv(m).coef
            for power in range(m + 1):  # the terms of (z + ix)^m
                term = comb(m, power) * 1j**power
                column = degree * (degree + 1) + order
                azimuthal = term.imag if order < 0 else term.real
                cube[power, : len(polar), m - power, column] = azimuthal * polar
    raised = [POWERS + step for step in np.eye(3, dtype=int)]
    slopes = [cube[*powers.T] * powers[:, axis, None] for axis, powers in enumerate(raised)]
    return np.array([cube[*POWERS.T], *slopes]).swapaxes(1, 2).copy()


@cache
def coupling(first: int, second: int, result: int) -> np.ndarray:
    """c[m, n, k] such that Σ c[m, n, k] a[m] b[n] turns as the degree `result` does.

    For each k the squares add up to 1.
    """
    table = np.zeros((2 * first + 1, 2 * second + 1, 2 * result + 1))
    for m, n in product(range(-first, first + 1), range(-second, second + 1)):
        if abs(m + n) <= result:
            place = first + m, second + n, result + m + n
            table[place] = _clebsch_gordan(first, m, second, n, result)
    bases = _to_complex(first), _to_complex(second), _to_complex(result).conj()
    for basis in bases:  # each product moves its axis to the end
        table = np.tensordot(table, basis, (0, 0))
    return table.real.round(14)


def _clebsch_gordan(a: int, m: int, b: int, n: int, c: int) -> float:
    """<a m b n | c m+n>, by Racah's formula."""
    triangle = prod(map(factorial, (c + a - b, c - a + b, a + b - c))) / factorial(a + b + c + 1)
    orders = prod(map(factorial, (c + m + n, c - m - n, a - m, a + m, b - n, b + n)))
    total = 0.0
    for k in range(a + b - c + 1):
        parts = k, a + b - c - k, a - m - k, b + n - k, c - b + m + k, c - a - n + k
        total += (-1) ** k / prod(map(factorial, parts)) if min(parts) >= 0 else 0
    return ((2 * c + 1) * triangle * orders) ** 0.5 * total


def _to_complex(degree: int) -> np.ndarray:
    """Takes real components to complex ones, with the phase that keeps the coefficients real."""
    orders = np.arange(-degree, degree + 1)[:, None]
    cosines, sines = abs(orders) == orders.T, -abs(orders) == orders.T
    phases = np.where(orders > 0, (-1.0) ** orders, 1)
    matrix = phases * (cosines + 1j * np.sign(orders) * sines) / np.where(orders, 2**0.5, 1)
    return (-1j) ** degree * matrix
