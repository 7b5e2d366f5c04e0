"""The minimum of psi, which both the theory and the kernels' plans are built around."""

from spikefast._runtime.arrays import Floats


def find_pole(variances: Floats, masses: Floats) -> float:
    """The a over all the variances t where psi'(a) = 1 - sum(mass (t/(a - t))^2) is zero.

    The masses sum to d/n. The sum's inverse root is concave in a, so Newton's method climbs to the
    answer from any point on its left (More and Sorensen 1983). Some variance must be positive.
    """
    top = variances.max()
    t = variances / top
    squares, distances = masses * t * t, 1 - t
    gap = max(float((squares**0.5 - distances).max()), 1e-100)  # where one term alone is 1
    for _ in range(100):
        inverse = 1 / (gap + distances)
        terms = squares * inverse * inverse
        total = float(terms.sum())
        step = total * (total**0.5 - 1) / float(terms @ inverse)
        gap += step
        if step <= 1e-9 * gap:
            break
    return float(top * (1 + max(gap, 1e-15)))
