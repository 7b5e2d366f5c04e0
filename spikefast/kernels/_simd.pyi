from typing import Any, Literal

from numpy.typing import NDArray

LANES: int

def instruction_sets() -> tuple[str, ...]:
    """The instruction sets that this processor runs.

    Returns
    -------
    tuple of str
        Their names, slowest first.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.kernels.instruction_sets()[0]
    'baseline'
    """

def instruction_set() -> str:
    """The instruction set in use.

    Returns
    -------
    str
        One of `instruction_sets()`: the fastest, unless it was switched.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.kernels.instruction_set() in sf.kernels.instruction_sets()
    True
    """

def use_instruction_set(name: str) -> None:
    """Switch the whole process to another instruction set, for tests and benchmarks.

    Parameters
    ----------
    name
        One of `instruction_sets()`.

    Examples
    --------
    >>> import spikefast as sf
    >>> before = sf.kernels.instruction_set()
    >>> sf.kernels.use_instruction_set("baseline")
    >>> sf.kernels.use_instruction_set(before)
    """

def draw(
    kind: Literal["bits", "exponential", "normal", "chi"],
    rows: int,
    key: int,
    unit: int = 0,
    degrees: int = 0,
) -> NDArray[Any]: ...
