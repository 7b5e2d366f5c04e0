"""What the outliers of all a run's genes say together: q-values, and the samples' records."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._cli.journal import Row
from spikefast._cli.outputs import short

EVERYWHERE_LEVEL = 0.01  # the chance of naming any sample, if all are flagged at one rate
# Libraries differ a little, and one gene's flag is a finding. So a sample is named only if it is
# surely flagged this many times as often as the median sample.
EVERYWHERE_RATIO = 2.0


class SampleRecord(NamedTuple):
    sample: str
    n_tested: int
    """Genes in which it had enough reads."""
    n_flagged: int
    n_expected: float
    """At the median sample's rate."""
    flagged_everywhere: bool


def tested_genes(rows: list[Row]) -> dict[str, Row]:
    """A row of each gene that was tested, by its name."""
    return {row["name"]: row for row in rows if row["threshold"] is not None}


def with_qvalues(rows: list[Row]) -> list[Row]:
    """Benjamini and Hochberg's false discovery rate, over every sample in every gene.

    A p-value allows for its gene's samples, so p n_genes flags as strong are expected by chance.
    A flag's q-value is the least ratio of those to the flags found, in any list that holds it.
    """
    flags = [k for k, row in enumerate(rows) if row["pvalue"] is not None]
    flags.sort(key=lambda k: rows[k]["pvalue"])
    n_by_chance = np.array([rows[k]["pvalue"] for k in flags]) * len(tested_genes(rows))
    ratios = n_by_chance / np.arange(1, len(flags) + 1)
    qvalues = np.minimum.accumulate(ratios[::-1])[::-1].clip(max=1)
    by_row = dict(zip(flags, qvalues.tolist(), strict=True))
    return [row | {"qvalue": short(by_row.get(k))} for k, row in enumerate(rows)]


def sample_records(rows: list[Row], samples: Iterable[str]) -> list[SampleRecord]:
    """One for each of these samples and for any other that is flagged, the most flagged first."""
    genes = tested_genes(rows).values()
    flagged = Counter(row["sample"] for row in rows if row["sample"] is not None)
    shallow = Counter(name for row in genes for name in (row["too_shallow"] or "").split(","))
    names = sorted({*samples, *flagged}, key=lambda name: (-flagged[name], name))
    if not names:
        return []
    n_flagged = np.array([flagged[name] for name in names])
    n_tested = np.array([len(genes) - shallow[name] for name in names])

    # A resumed run may not know the names of the samples that have no flag, but they count.
    n_samples = max([len(names), *(row.get("n_samples") or 0 for row in genes)])
    # Half a flag keeps the rate from 0 where most samples have none.
    rates = np.full(n_samples, 0.5 / (len(genes) + 1))
    rates[: len(names)] = (n_flagged + 0.5) / (n_tested + 1)
    rate = np.median(rates)
    tails = special.bdtrc(n_flagged - 1, n_tested, min(EVERYWHERE_RATIO * rate, 1))
    is_everywhere = tails < EVERYWHERE_LEVEL / n_samples
    columns = n_tested, n_flagged, (rate * n_tested).round(1), is_everywhere
    return [
        SampleRecord(*cells) for cells in zip(names, *(c.tolist() for c in columns), strict=True)
    ]
