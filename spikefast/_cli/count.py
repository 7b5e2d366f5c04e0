"""`spikefast count`"""

from argparse import Namespace
from typing import Any

from spikefast._batch.many import checked_options
from spikefast._batch.results import COLUMNS, gene_row
from spikefast._cli.genes import Job, run_genes
from spikefast._cli.inputs import describe_read, preparation, say
from spikefast._cli.journal import Row
from spikefast._spikes.count import count_spikes
from spikefast.plot import count_histogram


def run(options: Namespace) -> bool:
    settings = {"noise": options.noise, "rule": options.rule, "alpha": options.alpha}
    settings = checked_options({**settings, **preparation(options), "rng": options.seed})
    job = Job(count_spikes, settings, COLUMNS, lambda *gene: [gene_row(*gene)], _draw)
    rows, succeeded, _ = run_genes(options, job)
    for row in rows[:10]:
        say(describe_read(row["name"], row["n_samples"], row["n_features"], row["transform"]))
    if len(rows) > 10:
        say(f"The table gives the samples and features of the other {len(rows) - 10:,}.")
    if len(versions := sorted({row["version"] for row in rows})) > 1:
        say(f"The rows are from releases {' and '.join(versions)}: see the column 'version'.")
    return succeeded


def _draw(rows: list[Row], lone: Any, ax: Any) -> object:
    return lone.plot(ax) if lone else count_histogram([row["n_spikes"] for row in rows], ax=ax)
