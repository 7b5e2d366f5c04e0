"""`spikefast compare`"""

from argparse import Namespace

from spikefast._cli import outputs
from spikefast._cli.inputs import open_one, preparation, say
from spikefast.methods import compare
from spikefast.plot._spectra import comparison


def run(options: Namespace) -> bool:
    outputs.check_outputs(options)
    with open_one(options) as matrix:
        table = compare(matrix, **preparation(options), rng=options.seed, workers=options.workers)
    for note in next(iter(table.values())).spectrum.notes if table else ():
        say(note)
    outputs.write_table([table.columns, *(row.values() for row in table.rows())], options.out)
    outputs.write_plot(lambda ax: comparison(table, ax=ax), options.plot)
    return not table.failures
