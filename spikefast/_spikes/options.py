"""What every counting rule is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from spikefast._runtime.checks import MOST_REPLICATES, check_between, check_choice, check_count
from spikefast._runtime.context import Context
from spikefast._spikes.result import SpikeCount
from spikefast._theory.family import Family, Noise, check_noise
from spikefast._theory.gamma import PAPER_QUANTILE
from spikefast._theory.law import NoiseLaw

RuleName: TypeAlias = Literal["calibrated", "paper"]

FEWEST_REPLICATES = 20
PLAIN_REPLICATES = 2000
CLOSE_CALL_REPLICATES = 4096  # a threshold is then good to 2%, far finer than the range of a count


@dataclass(frozen=True)
class CountOptions:
    """The keywords of `count_spikes` that say how to count. They are checked when it is made."""

    context: Context
    noise: Noise = "gamma"
    rule: RuleName = "calibrated"
    alpha: float = 0.01
    quantile: float = PAPER_QUANTILE
    max_spikes: int | None = None
    n_sim: int | None = None

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, ("calibrated", "paper"))
        object.__setattr__(self, "alpha", check_between("alpha", self.alpha, 0, 1))
        check_noise(self.noise, self.quantile)
        if self.max_spikes is not None:
            check_count("max_spikes", self.max_spikes)
        check_count("n_sim", self.n_replicates, FEWEST_REPLICATES, MOST_REPLICATES)
        # A plain quantile of the replicates needs some of them beyond it.
        is_reachable = self.alpha >= 1e-6 and self.n_replicates + 1 >= 1 / self.alpha
        if not (self.tests_gaps or is_reachable):
            raise ValueError(
                f"alpha={self.alpha:g} is too small for this rule: it needs alpha >= 1e-6 "
                "and n_sim of at least 1/alpha - 1"
            )

    @property
    def model(self) -> Family | NoiseLaw:
        """A family of laws to fit, or the one law that is known."""
        return check_noise(self.noise, self.quantile)

    @property
    def tests_gaps(self) -> bool:
        """Whether this is the default rule: calibrated, with a fitted law."""
        return self.rule == "calibrated" and isinstance(self.model, Family)

    @property
    def n_replicates(self) -> int:
        if self.n_sim is not None:
            return self.n_sim
        if self.tests_gaps:
            return CLOSE_CALL_REPLICATES
        return max(PLAIN_REPLICATES, min(round(10 / self.alpha), MOST_REPLICATES))

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "noise": self.noise,
            "rule": self.rule,
            "alpha": self.alpha,
            "quantile": self.quantile,
            "max_spikes": self.max_spikes,
            "n_sim": self.n_replicates,
            **self.context.settings,
        }


class Verdict(NamedTuple):
    """A rule's count of one spectrum, and what of a truncated one could still change it."""

    result: SpikeCount
    look_ahead: int = 0
    """How many eigenvalues the rule must see after the last spike."""
    suspected: tuple[int, ...] = ()
    """Larger counts of which it sees a sign."""
    needs_all: bool = False
    """Whether the estimate of the unseen eigenvalues is too rough to settle the count."""
    doubt: float = 0.0
    """The largest relative error of a known eigenvalue that could change the count."""
