"""`spikefast pca`"""

from argparse import Namespace
from typing import Any

from spikefast import plot
from spikefast._cli import outputs
from spikefast._cli.inputs import choose_groupings, open_one, preparation, read_sample_table, say
from spikefast._data.dataset import Dataset
from spikefast._pca.associations import Variable, association_table, read_variables
from spikefast._pca.pca import fit_components
from spikefast._pca.result import PrincipalComponents
from spikefast._prepare.prepare import Preparation
from spikefast._runtime.context import Context
from spikefast._spikes.options import CountOptions
from spikefast.plot._associations import heatmap_size


def run(options: Namespace) -> bool:
    outputs.check_outputs(
        options,
        options.aligned,
        options.loadings,
        options.associations,
        options.heatmap,
        options.top_features,
    )
    with open_one(options) as matrix:
        _analyse(matrix, options)
    return True


def _analyse(matrix: Dataset, options: Namespace) -> None:
    keywords = preparation(options)
    wants_associations = options.associations or options.heatmap
    needs_samples = wants_associations or options.color or options.shape
    samples = read_sample_table(options, matrix) if needs_samples else None
    groupings = choose_groupings(options, samples)
    variables = _variables(samples, matrix) if wants_associations else []

    result = _fit(matrix, Preparation(**keywords), options)
    say(result)
    if options.components is None and result.n_components > result.count.n_spikes:
        extra = [f"PC{k + 1}" for k in range(result.count.n_spikes, result.n_components)]
        say(f"Not counted as signal, and written only for you to look at: {' and '.join(extra)}.")

    header = [f"PC{k + 1}" for k in range(result.n_components)]
    tables = [(result.scores, options.out)]
    if options.aligned:
        tables.append((result.aligned(), options.aligned))
    for scores, path in tables:
        rows = [[matrix.sample(i), *row] for i, row in enumerate(scores.tolist())]
        outputs.write_table([["sample", *header], *rows], path)
    if options.loadings:
        loadings = [[matrix.feature(j), *row] for j, row in enumerate(result.components.T.tolist())]
        outputs.write_table([["feature", *header], *loadings], options.loadings)
    if options.top_features:
        outputs.write_records(result.top_features(options.n_top), options.top_features)
    if wants_associations:
        _write_associations(result, variables, options)
    outputs.write_plot(lambda ax: result.plot(*groupings, ax=ax), options.plot)


def _fit(matrix: Dataset, preparing: Preparation, options: Namespace) -> PrincipalComponents:
    """The components that were asked for or counted, or the first two if that is too few."""
    counting = CountOptions(Context.of(options.seed, options.workers))
    fewest = 2 if options.plot else 0  # a plot needs two axes
    result = fit_components(matrix, preparing, counting, options.components, fewest)
    if result.n_components == 0:
        return fit_components(matrix, preparing, counting, None, fewest=2)
    return result


def _variables(samples: Any, matrix: Dataset) -> list[Variable]:
    if samples is None or samples.shape[1] == 0:
        raise ValueError("--associations and --heatmap need a table: give one with --samples")
    variables, note = read_variables(samples, matrix.shape[0], matrix.sample_names)
    if note:
        say(note)
    return variables


def _write_associations(
    result: PrincipalComponents, variables: list[Variable], options: Namespace
) -> None:
    table = association_table(result.scores, variables)
    if options.associations:
        outputs.write_records(table, options.associations)
    size = heatmap_size(table)
    outputs.write_plot(lambda ax: plot.associations(table, ax=ax), options.heatmap, size)
