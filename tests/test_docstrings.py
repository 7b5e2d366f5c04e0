"""Every public name has a numpydoc docstring, whose example runs."""

import ast
import doctest
import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import spikefast as sf

# `reference` has the functions of `kernels` again.
MODULES = [sf, *(getattr(sf, name) for name in sf._MODULES if name != "reference")]
PUBLIC = {
    f"{module.__name__}.{name}".removeprefix("spikefast."): getattr(module, name)
    for module in MODULES
    for name in module.__all__
}


def docstring(thing):
    """A compiled function has its full docstring in its module's stub."""
    stub = Path(sf.__file__).parent.parent / f"{thing.__module__.replace('.', '/')}.pyi"
    for node in ast.parse(stub.read_text()).body if stub.exists() else ():
        if getattr(node, "name", None) == thing.__name__:
            return ast.get_docstring(node) or ""
    return inspect.cleandoc(thing.__doc__ or "")


def sections(text):
    parts = re.split(r"^(\w+)\n-{3,}\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def faults(thing):
    found = sections(docstring(thing))
    if ">>>" not in found.get("Examples", ""):
        yield "no example"
    if inspect.isclass(thing):
        return
    signature = inspect.signature(thing)
    lines = re.findall(r"^\S[^:\n]*", found.get("Parameters", ""), re.MULTILINE)
    if wrong := set(signature.parameters) ^ set(re.findall(r"\w+", " ".join(lines))):
        yield f"Parameters and the signature differ in {sorted(wrong)}"
    if "Returns" not in found and thing is not sf.kernels.use_instruction_set:
        yield "no Returns"


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_is_complete(name):
    assert not list(faults(PUBLIC[name]))


@pytest.mark.parametrize("name", [n for n, thing in PUBLIC.items() if ">>>" in docstring(thing)])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(docstring(PUBLIC[name]), {}, name, None, 0)
    report = []
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    plt.close("all")
    assert not result.failed, "".join(report)
