from typing import Any, Literal

from numpy.typing import NDArray

LANES: int

def instruction_sets() -> tuple[str, ...]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...
def draw(
    kind: Literal["bits", "exponential", "normal", "chi"],
    rows: int,
    key: int,
    unit: int = 0,
    degrees: int = 0,
) -> NDArray[Any]: ...
