"""Solves Silverstein's equation, z = psi(a), for a = -1/(the companion Stieltjes transform)."""

from collections.abc import Iterator

import numpy as np

from spikefast._runtime.arrays import Complexes, Floats, Ints, Mask
from spikefast._runtime.threads import spans

NEGLIGIBLE = 1e-12  # an atom this far under |a| adds 0 to the sum, and this far over, -mass


class Silverstein:
    """psi(a) = a (1 + sum(mass t/(a - t))), for atoms t by ascending size. Masses sum to d/n."""

    def __init__(self, places: Complexes, masses: Complexes) -> None:
        self.places, self.masses = places, masses
        self._sizes = np.maximum.accumulate(abs(places))
        self._mass_from = np.append(np.cumsum(masses[::-1])[::-1], 0)

    def psi(self, alpha: Complexes) -> tuple[Complexes, Complexes]:
        """The value and the slope."""
        factor, slope = np.empty((2, len(alpha)), complex)
        for chunk, near in self._chunks(alpha):
            ratios = self.places[near] / (alpha[chunk, None] - self.places[near])
            above = self._mass_from[near.stop]
            factor[chunk] = 1 - above + np.einsum("ij,j", ratios, self.masses[near])
            slope[chunk] = 1 - above - np.einsum("ij,ij,j->i", ratios, ratios, self.masses[near])
        return alpha * factor, slope

    def share_above(self, x: Floats, alpha: Complexes) -> Floats:
        """1 - F(x) for the companion law, from the antiderivative of its Stieltjes transform s:

        pi F(x) = Im[x s + log s - sum(mass log(1 + t s))]
        """
        logs = np.empty(len(x), complex)
        for chunk in spans(len(x), 2**16 // len(self.places)):
            terms = 1 - self.places / alpha[chunk, None]
            angles = np.arctan2(terms.imag, terms.real)
            angles[angles < -np.pi / 2 - 1] += 2 * np.pi  # on the cut, take its upper side
            logs[chunk] = np.einsum("ij,j", np.log(abs(terms)) + 1j * angles, self.masses)
        return (np.arctan2(abs(alpha.imag), alpha.real) + (x / alpha + logs).imag) / np.pi

    def solve(self, z: Complexes, guess: Complexes | None = None) -> Complexes:
        """The root in the upper half-plane, for a nonzero z in that half-plane or on its edge."""
        if guess is None:
            return self._follow(z)
        alpha, is_right = self._newton(z, guess, 12)
        if not is_right.all():
            alpha[~is_right] = self._follow(z[~is_right])
        return alpha

    def _follow(self, z: Complexes) -> Complexes:
        """Solve at -|z|, where psi is real and monotone, and follow the root round to z."""
        radius = abs(z)
        low, high = np.log(radius), np.log(radius + (self.places @ self.masses).real)
        while (high - low).max() > 0.05:
            middle = (low + high) / 2
            is_past = self.psi(-np.exp(middle) + 0j)[0].real < -radius
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        alpha = -np.exp(high) + 0j
        for angle in [2.5, 1.9, 1.3, 0.8, *np.geomspace(0.4, 1e-8, 17)]:
            turned = radius * np.exp(1j * np.maximum(angle, np.angle(z)))
            alpha = self._newton(turned, alpha, 6, tolerance=0.1 * min(angle, 0.1) ** 0.5)[0]
        return self._newton(z, alpha, 50)[0]

    def _newton(
        self, z: Complexes, start: Complexes, most_steps: int, tolerance: float = 1e-9
    ) -> tuple[Complexes, Mask]:
        """Newton's method in log a. Also says which points reached the root that we want."""
        alpha, is_right = start.copy(), np.zeros(len(z), bool)
        active = np.arange(len(z))
        for _ in range(most_steps):
            if not len(active):
                break
            here = alpha[active]
            value, slope = self.psi(here)
            step = (z[active] - value) / (np.where(slope == 0, 1, slope) * here)
            size = abs(step)
            here = here * np.exp(step / np.maximum(size, 1))
            alpha[active] = (
                here.real + 1j * np.where(here.imag < -1e-5 * abs(here), -1, 1) * here.imag
            )
            # A real root is the right one only where psi rises (Lemma 2.1).
            is_right[active] = (size < tolerance) & (
                (here.imag > 1e-5 * abs(here)) | (slope.real > 0)
            )
            active = active[size >= tolerance]
        return alpha, is_right

    def _chunks(self, alpha: Complexes) -> Iterator[tuple[Ints, slice]]:
        """Points of like size, each lot with the atoms that are neither far under nor far over."""
        sizes = abs(alpha)
        order = np.argsort(sizes)
        for part in spans(len(alpha), max(8, 2**15 // len(self.places))):
            chunk = order[part]
            reach = sizes[chunk[0]] * NEGLIGIBLE, sizes[chunk[-1]] / NEGLIGIBLE
            yield chunk, slice(*np.searchsorted(self._sizes, reach))
