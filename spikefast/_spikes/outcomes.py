"""Several counts by name, some of which may have failed."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from spikefast._runtime.extras import require
from spikefast._spikes.result import SpikeCount

if TYPE_CHECKING:
    import pandas


class Outcomes(Mapping[Any, SpikeCount]):
    """A mapping of the counts that succeeded. `failures` maps the other names to their causes."""

    columns: tuple[str, ...]

    def __init__(self, outcomes: Mapping[Any, SpikeCount | str]) -> None:
        self._outcomes = dict(outcomes)
        self._results = {k: v for k, v in outcomes.items() if isinstance(v, SpikeCount)}
        self.failures = {k: v for k, v in outcomes.items() if isinstance(v, str)}

    def __getitem__(self, name: Any) -> SpikeCount:
        if name in self.failures:
            raise KeyError(f"{name} failed: {self.failures[name]}")
        return self._results[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]:
        """The table, failures included, with None for what a row lacks."""

    def to_frame(self) -> "pandas.DataFrame":
        frame = require("pandas", extra="io").DataFrame(self.rows(), columns=list(self.columns))
        return frame.convert_dtypes().set_index(self.columns[0])
