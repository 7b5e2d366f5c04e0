import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from inspect import signature
from pathlib import Path

import pytest

import spikefast as sf

PACKAGE = Path(sf.__file__).parent
LAYERS = [
    {"_runtime"},
    {"_theory"},
    {"kernels", "reference"},
    {"_data", "capi", "hc"},
    {"_linalg"},
    {"_prepare"},
    {"_spikes"},
    {"_pca", "methods", "simulate"},
    {"_clusters", "_coverage"},
    {"io", "plot", "sklearn", "tl"},
    {"_batch"},
    {"_cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
# The only imports that point up. Each is made inside this function, when it is called.
UPWARD = {
    ("plot", "plot"),
    ("_module", "kernels"),
    ("_module", "reference"),
}


def imports(text, package):
    """Each (enclosing function, part of spikefast) that Python or Cython source imports."""
    function = None
    for line in re.sub(
        r"import \(([^)]*)\)", lambda m: f"import {' '.join(m[1].split())}", text
    ).splitlines():
        if found := re.match(r"\s*c?p?def (\w+)", line):
            function = found[1]
        elif re.match(r"[a-z]", line):
            function = None
        names = re.findall(r"""(?:import_module|__import__|require)\(f?["']([\w.]+)""", line)
        if found := re.match(r"\s*from ([\w.]+) c?import (.*)", line):
            module = resolve_name(found[1], package)
            names += [f"{module}.{name.split()[0]}" for name in found[2].split(",") if name.strip()]
        elif found := re.match(r"\s*c?import (.*)", line):
            names += [name.split()[0] for name in found[1].split(",")]
        for name in (resolve_name(name, package) for name in names):
            if name.split(".")[0] == "spikefast" and name != "spikefast.__version__":
                part = [*name.split("."), "__init__"][1]
                yield function, part if part in LEVEL else "__init__"


@pytest.mark.parametrize(
    "text",
    [
        "from spikefast.io import a",
        "from spikefast import (\n    hc,\n    io as b,\n)",
        "import numpy, spikefast.io._read as c",
        "from ..io._read import a",
        "from .. import io",
        "from spikefast.io._read cimport a",
        "cimport spikefast.io",
        "x = import_module('spikefast.io')",
    ],
)
def test_every_form_of_import_is_seen(text):
    assert (None, "io") in set(imports(text, "spikefast.kernels"))


def test_imports_point_downward():
    paths = [path for kind in ("py", "pyx", "pxd") for path in PACKAGE.rglob(f"*.{kind}")]
    for path in paths:
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        for function, target in imports(path.read_text(), ".".join(parts[:-1])):
            is_fine = target == parts[1] or LEVEL[target] < LEVEL[parts[1]]
            assert is_fine or (function, target) in UPWARD, f"{path} imports {target}"
            assert target != "reference" or parts[1] in ("reference", "_runtime"), path


def test_the_fast_path_does_not_import_the_reference():
    program = """if True:
        import sys, spikefast as sf
        counts = sf.simulate.clustered_counts(30, 200, rng=0).counts
        sf.pca(counts), sf.ifpca(counts, 2, "nb"), sf.methods.compare(counts)
        sf.psi_envelope(counts, lower=True, n_sim=19), sf.plot.residuals(counts[:, 0])
        print("spikefast.reference" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_every_way_to_decompose_takes_the_same_keywords():
    rivals = [getattr(sf.methods, name) for name in sf.methods.__all__ if name.islower()]
    calls = [sf.count_spikes, sf.pca, sf.spectrum, sf.fit_noise, sf.psi_envelope, *rivals]
    for call in *calls, sf.count_spikes_many, sf.tl.count_spikes, sf.tl.pca, sf.ifpca, sf.tl.ifpca:
        defaults = {name: p.default for name, p in signature(call).parameters.items()}
        assert (
            defaults.items() >= {"transform": "auto", "covariates": None, "equalize": True}.items()
        )


def test_the_stub_lists_every_public_name():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text()).body
    declared = {node.names[0].name for node in stub if isinstance(node, ast.ImportFrom)}
    assert declared | {"get_include", "__version__"} == set(dir(sf))
