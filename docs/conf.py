"""Sphinx's settings. The API pages are written from each module's `__all__` at every build."""

import ast
import sys
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS.parent))

import spikefast  # noqa: E402

project, release = "spikefast", spikefast.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False

(DOCS / "api").mkdir(exist_ok=True)
# `reference` has the functions of `kernels` again.
for suffix in "", *(f".{name}" for name in spikefast._MODULES if name != "reference"):
    module = f"spikefast{suffix}"
    (DOCS / "api" / f"{module}.rst").write_text(
        f"{module}\n{'=' * len(module)}\n\n.. automodule:: {module}\n   :members:\n"
        "   :exclude-members: set_fit_request, set_score_request, set_transform_request\n"
    )


def read_stub(app: Any, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    """A compiled function has its full docstring in its module's stub."""
    if what == "function":
        stub = DOCS.parent / f"{thing.__module__.replace('.', '/')}.pyi"
        for node in ast.parse(stub.read_text()).body if stub.exists() else ():
            if getattr(node, "name", None) == thing.__name__:
                lines[:] = ast.get_docstring(node).splitlines()


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", read_stub, priority=100)  # before napoleon
