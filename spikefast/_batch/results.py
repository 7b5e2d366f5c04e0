"""The results of a batch."""

from typing import Any

from spikefast import __version__
from spikefast._spikes.outcomes import Outcomes
from spikefast._spikes.result import SpikeCount
from spikefast._theory.describe import describe_law

COLUMNS = (
    "name",
    "n_spikes",
    "n_samples",
    "n_features",
    "transform",
    "explained_variance",
    "borderline",
    "at_limit",
    "n_empty_samples",
    "n_duplicated_samples",
    "noise",
    "error",
    "n_spikes_low",
    "n_spikes_high",
    "n_noisy_samples",
    "version",
)


class SpikeCounts(Outcomes):
    """Each gene's result by name. Those that failed are in `failures`, and in the table.

    `to_frame()` gives that table as a DataFrame, and `rows()` as a list of dictionaries.

    Attributes
    ----------
    failures
        From the name of each gene that failed to the cause.

    Examples
    --------
    >>> import spikefast as sf
    >>> results = sf.count_spikes_many({"TP53": sf.simulate.coverage(60, 600, 2, rng=0)})
    >>> results
    1 counted, 0 failed
    >>> table = results.to_frame()
    """

    columns = COLUMNS

    def rows(self) -> list[dict[str, Any]]:
        return [gene_row(name, outcome) for name, outcome in self._outcomes.items()]

    def __repr__(self) -> str:
        lines = [f"{len(self):,} counted, {len(self.failures):,} failed"]
        lines += [f"{name}: {cause}" for name, cause in list(self.failures.items())[:10]]
        return "\n  ".join(lines)


def gene_row(name: Any, outcome: SpikeCount | str) -> dict[str, Any]:
    if isinstance(outcome, str):
        return {**dict.fromkeys(COLUMNS), "name": name, "error": outcome}
    values = (
        name,
        outcome.n_spikes,
        outcome.spectrum.n_samples,
        outcome.spectrum.n_features,
        outcome.settings["transform"] or "none",
        round(outcome.explained_variance_ratio, 6),
        outcome.borderline,
        outcome.at_limit,
        len(outcome.empty_samples),
        sum(len(group) - 1 for group in outcome.duplicated_samples),
        describe_law(outcome.noise),
        None,
        *outcome.n_spikes_range,
        len(outcome.noisy_samples),
        __version__,
    )
    return dict(zip(COLUMNS, values, strict=True))
