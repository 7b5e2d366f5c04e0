"""Optional packages, imported when they are needed."""

from importlib import import_module
from typing import Any


def require(module: str, *, extra: str) -> Any:
    """Import a module, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        message = f'this needs {package}. Install it with: pip install "spikefast[{extra}]"'
        raise ModuleNotFoundError(message, name=package) from error
