"""Every method on one spectrum, as in Table 1 of Choi and Marron."""

from collections.abc import Callable
from functools import partial
from typing import Any

from spikefast._data.inputs import as_dataset
from spikefast._linalg.spectrum import Spectrum
from spikefast._prepare.choice import TransformName
from spikefast._prepare.prepare import Preparation, prepare
from spikefast._prepare.spectra import Spectra, as_spectrum
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._spikes.driver import count_spectrum, prepare_for
from spikefast._spikes.options import CountOptions
from spikefast._spikes.outcomes import Outcomes
from spikefast._spikes.result import SpikeCount
from spikefast._theory.describe import describe_law
from spikefast.methods._bulk_matching import bema
from spikefast.methods._eigenvalue_gaps import onatski, passemier_yao
from spikefast.methods._optimal_threshold import screenot
from spikefast.methods._parallel import count_over_own_edge, parallel_analysis
from spikefast.methods._white_noise import kritchman_nadler


class Comparison(Outcomes):
    """Each method's result by name. Print it for a table, which has the `failures` too.

    `to_frame()` gives that table as a DataFrame, and `rows()` as a list of dictionaries.

    Attributes
    ----------
    failures
        From the name of each method that failed to the cause.

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.methods.compare(data)["Onatski"].n_spikes
    2
    """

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
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Comparison:
    """Count with every method, at its defaults. One that fails does not stop the others.

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    center, transform, covariates, equalize, rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    Comparison
        A mapping from each method's name to its `SpikeCount`.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> table = sf.methods.compare(data).to_frame()
    >>> print(table.loc["Choi-Marron (calibrated)", "n_spikes"])
    2
    """
    context = Context.of(rng, workers, backend)
    simulating: dict[str, Any] = {**context.settings, "workers": workers}
    paper = CountOptions(context, rule="paper")
    preparation = Preparation(center, transform, covariates, equalize)
    with context.active():
        if isinstance(data, Spectrum):
            plain = spectrum = as_spectrum(data, context, preparation)
            parallel = partial(parallel_analysis, data)
        else:
            prepared = prepare(as_dataset(data, context), preparation)
            plain = spectrum = Spectra(prepared).whole()
            parallel = partial(count_over_own_edge, prepared)
            if spectrum.diagnostics.is_equalized:
                plain = Spectra(prepare_for(prepared.data, preparation, paper)).whole()
        methods: dict[str, Callable[[], SpikeCount]] = {
            "Choi-Marron (calibrated)": partial(count_spectrum, spectrum, CountOptions(context)),
            "Choi-Marron (paper)": partial(count_spectrum, plain, paper),
            "Kritchman-Nadler": partial(kritchman_nadler, spectrum),
            "Passemier-Yao": partial(passemier_yao, spectrum, **simulating),
            "Onatski": partial(onatski, spectrum),
            "BEMA": partial(bema, spectrum, **simulating),
            "Parallel analysis": parallel,
            "ScreeNOT": partial(screenot, spectrum),
        }
        outcomes: dict[str, SpikeCount | str] = {}
        for name, method in methods.items():
            try:
                outcomes[name] = method()
            except (ValueError, TypeError, ArithmeticError) as error:
                outcomes[name] = str(error)
    return Comparison(outcomes)


def _describe(outcome: SpikeCount | str) -> dict[str, Any]:
    if isinstance(outcome, str):
        return {"n_spikes": None, "noise": None, "note": f"failed: {outcome}"}
    if outcome.at_limit and outcome.n_spikes >= outcome.spectrum.rank - 1:
        return {"n_spikes": outcome.n_spikes, "noise": None, "note": "calls everything a spike"}
    note = "at its limit" if outcome.at_limit else "borderline" if outcome.borderline else ""
    return {"n_spikes": outcome.n_spikes, "noise": describe_law(outcome.noise), "note": note}
