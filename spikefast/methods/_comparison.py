"""Every method on one spectrum, as in Table 1 of Choi and Marron."""

from collections.abc import Callable
from functools import partial
from typing import Any

from spikefast._matrix.transforms import Transform
from spikefast._pca.decomposition import as_spectrum
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._spikes.count import count_spikes
from spikefast._spikes.outcomes import Outcomes
from spikefast._spikes.result import SpikeCount
from spikefast._theory.describe import describe_law
from spikefast.methods._bulk_matching import bema
from spikefast.methods._eigenvalue_gaps import onatski, passemier_yao
from spikefast.methods._optimal_threshold import screenot
from spikefast.methods._parallel import parallel_analysis_of
from spikefast.methods._white_noise import kritchman_nadler


class Comparison(Outcomes):
    """Each method's result by name. Print it for a table, which has the `failures` too."""

    columns = ("method", "n_spikes", "noise", "note")

    def rows(self) -> list[dict[str, Any]]:
        return [{"method": name, **_describe(outcome)} for name, outcome in self._outcomes.items()]

    def __repr__(self) -> str:
        rows = self.rows()
        table = [list(rows[0])] + [
            ["-" if v is None else str(v) for v in row.values()] for row in rows
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)


def compare(
    data: Any,
    *,
    center: bool = True,
    transform: Transform = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Comparison:
    """Count with every method, at its defaults. One that fails does not stop the others."""
    context = Context.of(rng, workers, backend)
    spectrum = as_spectrum(data, center, transform, context)
    simulating: dict[str, Any] = {"rng": context.seed, "workers": workers, "backend": backend}
    methods: dict[str, Callable[[Any], SpikeCount]] = {
        "Choi-Marron (calibrated)": partial(count_spikes, **simulating),
        "Choi-Marron (paper)": partial(count_spikes, rule="paper", **simulating),
        "Kritchman-Nadler": kritchman_nadler,
        "Passemier-Yao": partial(passemier_yao, **simulating),
        "Onatski": onatski,
        "BEMA": partial(bema, **simulating),
        "Parallel analysis": partial(parallel_analysis_of, data, transform=transform),
        "ScreeNOT": screenot,
    }
    outcomes: dict[str, SpikeCount | str] = {}
    for name, method in methods.items():
        try:
            outcomes[name] = result = method(spectrum)
        except (ValueError, TypeError, ArithmeticError) as error:
            outcomes[name] = str(error)
        else:
            result.settings["transform"] = transform
    return Comparison(outcomes)


def _describe(outcome: SpikeCount | str) -> dict[str, Any]:
    if isinstance(outcome, str):
        return {"n_spikes": None, "noise": None, "note": f"failed: {outcome}"}
    if outcome.at_limit and outcome.n_spikes >= outcome.spectrum.rank - 1:
        return {"n_spikes": outcome.n_spikes, "noise": None, "note": "calls everything a spike"}
    note = "at its limit" if outcome.at_limit else "borderline" if outcome.borderline else ""
    return {"n_spikes": outcome.n_spikes, "noise": describe_law(outcome.noise), "note": note}
