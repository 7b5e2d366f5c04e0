"""How much of each component a known variable explains.

The scores are regressed on one variable at a time: on a line for a number, and on the levels' means
for a factor. The F test of that fit is the test of Pearson's correlation, or one-way ANOVA.
"""

from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from spikefast._data.annotations import columns_by_sample, known_values
from spikefast._runtime.arrays import Floats, Mask, Records, records
from spikefast._runtime.text import some_of


class Variable(NamedTuple):
    name: str
    values: NDArray[Any]
    """Floats, or text for a factor: one for each sample that has a value."""
    is_known: Mask
    """Which samples those are."""


def read_variables(given: Any, n_samples: int, sample_names: Any) -> tuple[list[Variable], str]:
    """The columns that can be tested, and a sentence on the others, if there are any."""
    if isinstance(given, str):
        raise TypeError(f"give the variable's values, as in adata.obs[{given!r}], not its name")
    variables, left_out = [], []
    for name, column in columns_by_sample(given, n_samples, sample_names, "variables").items():
        try:
            values, is_known = known_values(name, _with_dates_as_numbers(column))
        except TypeError:
            left_out.append(f"{name!r} (it holds neither numbers, text nor dates)")
            continue
        if reason := _why_untestable(values):
            left_out.append(f"{name!r} ({reason})")
        else:
            variables.append(Variable(str(name), values, is_known))
    if not variables:
        raise ValueError(f"no variable can be tested: {some_of(left_out)}")
    note = f"Left out of the associations: {', '.join(left_out)}." if left_out else ""
    return variables, note


def association_table(scores: Floats, variables: list[Variable]) -> Records:
    """A row for each component and variable, in the order of the components."""
    n_components = scores.shape[1]
    r2 = np.empty((n_components, len(variables)))
    pvalues = np.empty_like(r2)
    for j, variable in enumerate(variables):
        r2[:, j], pvalues[:, j] = _f_test(scores, variable)
    return records(
        {
            "component": np.repeat(np.arange(1, n_components + 1), len(variables)),
            "variable": np.tile([variable.name for variable in variables], n_components),
            "r2": r2.ravel(),
            "pvalue": pvalues.ravel(),
        }
    )


def _with_dates_as_numbers(column: Any) -> Any:
    """Dates and durations become numbers, in any unit, with NaN for a missing one."""
    if column.dtype == object and any(isinstance(value, date) for value in column):
        if not all(isinstance(value, date | float | None) for value in column):
            return column
        stamps = [value.isoformat() if isinstance(value, date) else "NaT" for value in column]
        column = np.array(stamps, "datetime64[us]")
    if column.dtype.kind not in "mM":
        return column
    times = np.asarray(column, f"{column.dtype.kind}8[us]")
    return np.where(np.isnat(times), np.nan, times.astype(float))


def _why_untestable(values: NDArray[Any]) -> str | None:
    """Why the variable would explain nothing, or everything, whatever the scores were."""
    _, sizes = np.unique(values, return_counts=True)
    if len(values) < 3:  # a line goes through any two points
        return "fewer than 3 samples have a value"
    if len(sizes) == 1:
        return "it is constant"
    n_alone = np.count_nonzero(sizes == 1)
    if values.dtype.kind == "U" and n_alone > len(values) / 2:
        return "most samples have a level of their own"
    return None


def _f_test(scores: Floats, variable: Variable) -> tuple[Floats, Floats]:
    """Each component's r2 and p-value, among the samples that have a value."""
    known = scores[variable.is_known]
    centered = known - known.mean(axis=0)
    fitted, model_df = _fit(centered, variable.values)
    residual_df = len(known) - model_df - 1
    total = np.square(centered).sum(axis=0)
    residual = np.square(centered - fitted).sum(axis=0)
    # Scores that differ only by rounding, as they do past the rank, have nothing to explain.
    varies = total > np.finfo(float).eps * np.square(scores).sum()
    unexplained = np.ones(len(total))
    unexplained[varies] = np.minimum(residual[varies] / total[varies], 1)
    # With no association, 1 - r2 has a beta law. Its lower tail is the upper tail of F.
    return 1 - unexplained, special.betainc(residual_df / 2, model_df / 2, unexplained)


def _fit(centered: Floats, values: NDArray[Any]) -> tuple[Floats, int]:
    """The least-squares fit to centred scores, and its degrees of freedom."""
    if values.dtype.kind == "U":
        _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        sums = np.zeros((len(sizes), centered.shape[1]))
        np.add.at(sums, codes, centered)
        means = sums / sizes[:, None]
        return means[codes], len(sizes) - 1
    x = (values - values.min()) / np.ptp(values)  # so that no unit overflows when squared
    x -= x.mean()
    slopes = x @ centered / (x @ x)
    return np.outer(x, slopes), 1
