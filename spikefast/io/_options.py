"""What the user has said about a table. `read_matrix` describes each keyword."""

from collections.abc import Collection
from typing import Any, NamedTuple


class Options(NamedTuple):
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    name_column: str | None = None
    features_in_rows: bool | None = None
    samples: Any = None
    sample_columns: Collection[str] = ()
    drop_columns: Collection[str] = ()
    keep_columns: Collection[str] = ()
    drop_rows: Collection[str] = ()
    keep_rows: Collection[str] = ()
    missing_values: Collection[str] = ()
    workers: int = 1
