"""`spikefast compare`"""

from argparse import Namespace

from spikefast._cli import outputs
from spikefast._cli.inputs import chosen_transform, read_one
from spikefast.methods import compare
from spikefast.plot._spectra import comparison


def run(options: Namespace) -> bool:
    outputs.check_plot(options.plot)
    outputs.check_targets([options.out, options.plot], [options.file], options.force)
    data, transform = read_one(options, chosen_transform(options))
    table = compare(data, transform=transform, rng=options.seed, workers=options.workers)
    outputs.write_table([table.columns, *(row.values() for row in table.rows())], options.out)
    outputs.write_plot(lambda ax: comparison(table, ax=ax), options.plot)
    return not table.failures
