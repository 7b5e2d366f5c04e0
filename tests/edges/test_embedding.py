import ast
import inspect
import subprocess
import sys

import numpy as np
import pytest

import spikefast as sf

SETUP = """
import spikefast
from Cython.Build import cythonize
from setuptools import setup

setup(packages=["guest"], ext_modules=cythonize("guest/use.pyx",
include_path=[spikefast.get_include()]))
"""
USE = """
from spikefast.capi cimport nb_dispersion, top_eigenvalues

import numpy as np
import spikefast

def run(const double[::1] counts):
    cdef double dispersion
    with nogil:
        dispersion = nb_dispersion(counts)
    out = np.empty(20)
    top_eigenvalues(spikefast.PointMass(1.0), 30, 60, 5, out)
    return dispersion, out.tolist()
"""


def test_another_package_can_cimport_us(tmp_path):
    (tmp_path / "guest").mkdir()
    for name, text in {"setup.py": SETUP, "guest/use.pyx": USE, "guest/__init__.py": ""}.items():
        (tmp_path / name).write_text(text)

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    python("setup.py", "build_ext", "--inplace")
    counts = "numpy.array([0.0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 7, 12])"
    dispersion, top = ast.literal_eval(
        python("-c", f"import numpy, guest.use; print(guest.use.run({counts}))")
    )
    assert dispersion == pytest.approx(2.01973556)
    assert np.array_equal(top, sf.kernels.null_sampler(sf.PointMass(1.0), 30, 60)(20, 5)[:, 0])


@pytest.mark.parametrize("name", sf.reference.__all__)
def test_the_backends_have_the_same_signatures(name):
    def parameters(backend):
        return [
            (p.name, p.default)
            for p in inspect.signature(getattr(backend, name)).parameters.values()
        ]

    assert parameters(sf.kernels) == parameters(sf.reference)
