"""A noise law in a few words, for tables and plots."""

from spikefast._base.law import NoiseLaw
from spikefast.theory.discrete import Discrete, PointMass
from spikefast.theory.gamma import TruncatedGamma


def describe_law(law: NoiseLaw) -> str:
    if isinstance(law, PointMass):
        return f"white, variance {law.variance:.3g}"
    if isinstance(law, TruncatedGamma):
        scale = f"rate {law.rate:.3g}" if law.rate > 1e-9 / law.upper else f"bound {law.upper:.3g}"
        return f"Gamma, shape {law.shape:.3g}, {scale}"
    if isinstance(law, Discrete):
        return f"{len(law.values):,} levels"
    return "a law of your own"
