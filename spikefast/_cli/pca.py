"""`spikefast pca`"""

from argparse import Namespace

from spikefast._cli import outputs
from spikefast._cli.inputs import preparation, read_groupings, read_one, say
from spikefast._pca.pca import fit_components
from spikefast._prepare.prepare import Preparation
from spikefast._runtime.context import Context
from spikefast._spikes.options import CountOptions


def run(options: Namespace) -> bool:
    outputs.check_outputs(options, options.loadings)
    matrix = read_one(options)
    keywords = preparation(options)
    groupings = read_groupings(options, matrix)
    counting = CountOptions(Context.of(options.seed, options.workers))
    fewest = 2 if options.plot else 0  # a plot needs two axes
    result = fit_components(matrix, Preparation(**keywords), counting, options.components, fewest)
    say(result)
    header = [f"PC{k + 1}" for k in range(result.n_components)]
    scores = [[matrix.sample(i), *row] for i, row in enumerate(result.scores.tolist())]
    outputs.write_table([["sample", *header], *scores], options.out)
    if options.loadings:
        loadings = [[matrix.feature(j), *row] for j, row in enumerate(result.components.T.tolist())]
        outputs.write_table([["feature", *header], *loadings], options.loadings)
    outputs.write_plot(lambda ax: result.plot(*groupings, ax=ax), options.plot)
    return True
