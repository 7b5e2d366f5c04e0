"""A noise law in a few words, for tables and plots."""

from spikefast._theory.discrete import Discrete, PointMass
from spikefast._theory.gamma import TruncatedGamma
from spikefast._theory.law import NoiseLaw


def describe_law(law: NoiseLaw) -> str:
    if isinstance(law, PointMass):
        return f"white, variance {law.variance:.3g}"
    if isinstance(law, TruncatedGamma):
        scale = f"rate {law.rate:.3g}" if law.rate > 1e-9 / law.upper else f"bound {law.upper:.3g}"
        return f"Gamma, shape {law.shape:.3g}, {scale}"
    if isinstance(law, Discrete):
        return f"{len(law.values):,} levels"
    return "a law of your own"
