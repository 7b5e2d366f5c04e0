"""Any argument gives a kernel's answer or an error that names the cause, in both backends."""

import faulthandler
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import spikefast as sf
from spikefast import kernels, reference

BACKENDS = pytest.mark.parametrize("backend", [kernels, reference], ids=["fast", "reference"])
NAN, INF = np.nan, np.inf
LAW = sf.TruncatedGamma(0.5, 1.0)


@pytest.fixture(autouse=True)
def _watchdog():
    """A loop that has let go of the GIL heeds no signal."""
    faulthandler.dump_traceback_later(600, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


def call(backend, kernel, arguments):
    """A sampler is drawn from too."""
    if not kernel.endswith("sampler"):
        return getattr(backend, kernel)(**arguments)
    draw = {name: arguments[name] for name in DRAW}
    return getattr(backend, kernel)(**{k: v for k, v in arguments.items() if k not in draw})(**draw)


def atoms(values, weights):
    return SimpleNamespace(ppf=LAW.ppf, values=values, weights=weights)


DRAW = {"n_sim": 3, "key": 1, "workers": 2}
NOISE = {"law": LAW, "n_samples": 6, "n_features": 90, **DRAW}
VALID = {
    "null_sampler": {**NOISE, "n_leading": 2},
    "spectrum_sampler": {**NOISE, "spikes": [9.0], "whole": False},
    "sample_stieltjes": {"eigenvalues": [2.0, 1.0], "n_samples": 3, "points": [5.0]},
    "sample_psi": {"eigenvalues": [2.0, 1.0], "n_samples": 3, "alphas": [5.0], "upper": True},
    "nb_fit": {"counts": [[0, 1, 9]]},
    "nb_distances": {
        "counts": [[0, 1, 9]],
        "means": [3.3],
        "dispersions": [1.0],
        "n_sim": 19,
        "key": 1,
        "genes": [0],
        "enough": 2,
    },
}
NOT_WHOLE = [-1, 2**64, 2.5, NAN, INF, "3", None, True, [1]]
NOT_VECTORS = [[NAN], [INF], [-INF], 1.0, [[1.0]], [[1], [1, 2]], ["a"], [1j], None]
NOT_VECTORS += [np.broadcast_to(1.0, 2**40)]
INVALID = {
    "law": [
        None,
        sf.PointMass,
        SimpleNamespace(ppf=3),
        stats.norm(),
        *(SimpleNamespace(ppf=f) for f in (np.zeros_like, lambda q: q * NAN, lambda q: 2 - q, sum)),
        *(atoms([value], [1]) for value in (NAN, INF, -1, "a")),
        *(atoms([1, 2], w) for w in ([0, 0], [2, -1], [1, NAN], [1], [1e308, 1e308])),
        atoms([], []),
        atoms([[1]], [[1]]),
        sf.PointMass(1e308),
    ],
    "n_samples": [0, 2**31, *NOT_WHOLE],
    "n_features": [0, 2**31, *NOT_WHOLE],
    "n_leading": [0, 10**6, *NOT_WHOLE],
    "n_sim": [2**31 - 2, *NOT_WHOLE],
    "workers": [0, 10**6, *NOT_WHOLE],
    "key": NOT_WHOLE,
    "enough": [2**30, *NOT_WHOLE],
    "upper": [None, "yes", 2],
    "whole": [None, "yes", 2],
    "spikes": [[-1.0], *NOT_VECTORS],
    "eigenvalues": [[1.0, -1.0], np.ones(4), *NOT_VECTORS],
    "points": NOT_VECTORS,
    "alphas": NOT_VECTORS,
    "means": [[-1.0], [0.0], [1e-300], [1e17], [1e300], *NOT_VECTORS],
    "dispersions": [[-1.0], [1e300], *NOT_VECTORS],
    "genes": [[-1], [0.5], *NOT_VECTORS],
    "counts": [
        *([[1, value]] for value in (NAN, INF, -1, 1e300, "a", 1j)),
        [[-1e12, 3e12]],
        [[]],
        [1, 2],
        [[[1]]],
        [[1], [1, 2]],
        None,
        np.broadcast_to(1.0, (2**20, 2**20)),
    ],
}


@BACKENDS
@pytest.mark.parametrize(("kernel", "name"), [(k, name) for k in VALID for name in VALID[k]])
def test_each_bad_argument_is_named(backend, kernel, name):
    call(backend, kernel, VALID[kernel])
    for value in INVALID[name]:
        with pytest.raises((TypeError, ValueError), match=name):
            call(backend, kernel, {**VALID[kernel], name: value})


@BACKENDS
@pytest.mark.parametrize(
    ("kernel", "changes", "cause"),
    [
        ("null_sampler", {"n_samples": 10**7, "n_features": 10**7}, "too large|at most"),
        ("null_sampler", {"n_sim": 10**8, "n_leading": 1000}, "too large"),
        ("spectrum_sampler", {"n_samples": 10**6, "n_features": 10**6}, "too large"),
        ("spectrum_sampler", {"n_features": 10**9, "whole": True}, "too large"),
        ("spectrum_sampler", {"law": sf.PointMass(1e308), "whole": True}, "overflow"),
        ("spectrum_sampler", {"spikes": [1e308] * 40}, "overflow"),
        ("sample_stieltjes", {"eigenvalues": [0, 2e-320], "points": [1e-320]}, "overflow"),
        ("sample_psi", {"eigenvalues": [1.7e308], "alphas": [1.7e308]}, "overflow"),
        ("nb_distances", {"counts": [[0.5, 2]]}, "whole"),
        ("nb_distances", {"genes": [0, 1]}, "each row"),
    ],
)
def test_other_causes_are_named(backend, kernel, changes, cause):
    with pytest.raises(ValueError, match=cause):
        call(backend, kernel, {**VALID[kernel], **changes})


@pytest.mark.parametrize("name", ["sse9", "", None, 0, b"baseline", ["baseline"]])
def test_an_unknown_instruction_set_changes_nothing(name):
    before = kernels.instruction_set()
    with pytest.raises(ValueError, match="this processor runs"):
        kernels.use_instruction_set(name)
    assert kernels.instruction_set() == before


def laws(variances):
    levels = st.lists(st.tuples(variances, st.floats(1e-30, 1)), min_size=1, max_size=4)
    return st.one_of(
        st.builds(sf.PointMass, variances | st.just(0.0)),
        levels.map(lambda pairs: sf.Discrete(*zip(*pairs, strict=True))),
        st.builds(
            sf.TruncatedGamma.from_mean,
            st.floats(-4, 4).map(lambda power: 10**power),
            st.floats(1e-100, 1e100),
            st.sampled_from([0.3, 0.995, 1.0]),
        ),
    )


ORDINARY = st.floats(1e-30, 1e30)
POSITIVE = st.floats(0, exclude_min=True, allow_infinity=False)
FINITE = st.floats(allow_nan=False, allow_infinity=False)
KEYS = st.integers(0, 2**64 - 1)
READS = st.integers(0, 3) | st.integers(0, 10**15) | st.just(10**15)
TABLES = arrays(np.int64, st.tuples(st.integers(0, 3), st.integers(1, 40)), elements=READS)


@BACKENDS
@given(laws(ORDINARY), st.integers(1, 30), st.integers(1, 300), st.integers(0, 17), KEYS, st.data())
def test_valid_samplers_are_accepted(backend, law, n, d, n_sim, key, data):
    k = data.draw(st.integers(1, 40))
    leading = backend.null_sampler(law, np.int32(n), np.uint16(d), k)(n_sim, np.uint64(key))
    assert leading.shape == (n_sim, k)
    assert (np.isfinite(leading) & (leading >= 0)).all()
    spikes = data.draw(st.lists(ORDINARY | st.just(0), max_size=3))
    spectra = backend.spectrum_sampler(law, n, d, spikes, data.draw(st.booleans()))(n_sim, key, 2)
    assert len(spectra) == n_sim
    assert all(len(v) <= n and np.isfinite(np.r_[v, shift]).all() for v, shift in spectra)


@BACKENDS
@given(st.lists(ORDINARY | st.just(0.0), max_size=6), st.integers(1, 10**9), st.lists(ORDINARY))
def test_valid_spectra_are_accepted(backend, values, n_zeros, sizes):
    n, sizes = len(values) + n_zeros, np.array(sizes)
    assert (backend.sample_stieltjes(values, n, -sizes) > 0).all()
    assert (backend.sample_psi(values, n, sizes) >= max(values, default=0)).all()
    assert (backend.sample_psi(values, n, -sizes, False) <= 0).all()


@BACKENDS
def test_zeros_may_have_a_sign_or_be_rounded(backend):
    assert backend.sample_stieltjes([1.0, -0.0], 3, [0.0]) == INF
    assert backend.sample_psi([1.0, -1e-16], 2, [3.0]) == backend.sample_psi([1.0], 2, [3.0])


@BACKENDS
@given(TABLES, st.integers(1, 40), KEYS, st.integers(0, 50))
def test_valid_counts_are_accepted(backend, counts, n_sim, key, enough):
    fit = backend.nb_fit(counts)
    distances = backend.nb_distances(counts, *fit, n_sim, key, range(len(counts)), enough)
    assert distances.shape == (len(counts), 1 + n_sim)
    assert (np.isfinite(distances) & (distances >= 0)).all()


def answer_or_none(function, *arguments):
    """Only our own errors are let through: numpy's would not name the cause."""
    try:
        return function(*arguments)
    except ValueError as error:
        if not any(cause in str(error) for cause in ("overflow", "too large", "too far", "must")):
            raise
        return None


@given(laws(POSITIVE), st.integers(1, 40), st.integers(1, 2**31 - 2), st.booleans())
def test_extreme_laws_and_sizes_give_no_nan(law, short, long, is_wide):
    shape = (short, long) if is_wide else (long, short)
    leading = answer_or_none(lambda: kernels.null_sampler(law, *shape, 2)(2, 0))
    assert leading is None or np.isfinite(leading).all()
    spectra = answer_or_none(lambda: kernels.spectrum_sampler(law, *shape, [])(1, 0))
    assert spectra is None or np.isfinite(np.r_[spectra[0]]).all()


@BACKENDS
@given(st.lists(POSITIVE, max_size=4), st.integers(4, 5), st.lists(FINITE), st.booleans())
def test_extreme_spectra_give_nan_only_where_psi_has_no_value(backend, values, n, points, upper):
    transform = answer_or_none(backend.sample_stieltjes, values, n, points)
    assert transform is None or not np.isnan(transform).any()
    if (psi := answer_or_none(backend.sample_psi, values, n, points, upper)) is not None:
        inside = 0 < len(values) < n
        exists = [a > 0 if upper else a < 0 or (a > 0 and inside) for a in points]
        assert np.isfinite(psi).tolist() == exists


@BACKENDS
@given(st.lists(READS, min_size=1, max_size=40), st.floats(-16, 18), st.floats(-20, 13))
def test_a_law_far_from_the_counts_gives_no_nan(backend, counts, log_mean, log_dispersion):
    law = [10**log_mean], [10**log_dispersion]
    distances = answer_or_none(backend.nb_distances, [counts], *law, 19, 0, [0])
    assert distances is None or np.isfinite(distances).all()


GUEST = """
from spikefast.capi cimport nb_dispersion, top_eigenvalues

def dispersion(const double[::1] counts):
    cdef double result
    with nogil:
        result = nb_dispersion(counts)
    return result

def top(law, n, d, out):
    top_eigenvalues(law, n, d, 0, out)
"""
SETUP = """
import spikefast
from Cython.Build import cythonize
from setuptools import setup

setup(ext_modules=cythonize("guest.pyx", include_path=[spikefast.get_include()]))
"""


def test_the_c_interface_raises(tmp_path, monkeypatch):
    (tmp_path / "guest.pyx").write_text(GUEST)
    subprocess.run(
        [sys.executable, "-c", SETUP, "-q", "build_ext", "--inplace"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": sf.get_include(), "CFLAGS": "-O0"},
        check=True,
    )
    monkeypatch.syspath_prepend(tmp_path)
    import guest

    assert guest.dispersion(np.array([0.0, 1, 9])) == kernels.nb_fit([[0, 1, 9]])[1]
    for counts, cause in [
        (None, "at least one"),
        ([], "at least one"),
        ([-1e12, 3e12], "negative"),
        ([0, NAN, 1], "NaN"),
        ([NAN], "NaN"),
        ([0, INF], "infinity"),
        ([0, 1e300], "at most"),
        ([0, 9, 1], "ascending"),
    ]:
        with pytest.raises(ValueError, match=cause):
            guest.dispersion(None if counts is None else np.array(counts, float))
    out = np.zeros(3)
    guest.top(LAW, 5, 9, out[:0])
    for arguments, cause in [
        ((None, 5, 9, out), "law"),
        ((sf.PointMass(1e308), 5, 90, out), "overflow"),
        ((LAW, 0, 9, out), "n_samples"),
        ((LAW, 5, -1, out), "n_features"),
        ((LAW, 5, 9, None), "out"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            guest.top(*arguments)
    assert not out.any()
