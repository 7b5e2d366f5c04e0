"""Read a table that describes the samples."""

import os
from io import StringIO
from pathlib import Path
from typing import Any

from spikefast._runtime.extras import require
from spikefast.io._lines import read_lines


def read_samples(path: str | os.PathLike[str]) -> Any:
    """Read a table with a row for each sample, whose first column has the samples' names."""
    pd = require("pandas", extra="io")
    text = "\n".join(line.text for line in read_lines(Path(path)) if not line.is_comment)
    separator = max("\t;,", key=text.partition("\n")[0].count)
    return pd.read_csv(StringIO(text), sep=separator, index_col=0, converters={0: str})
