"""Any argument gives a kernel's answer or an error that names the cause, in both backends."""

import faulthandler
import os
import re
import subprocess
import sys
from contextlib import contextmanager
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


@contextmanager
def refused(kind, message):
    """The error is of this very type, and its message starts with these very words."""
    with pytest.raises(kind, match=rf"^{re.escape(message)}(?!,?\w)") as caught:
        yield
    assert caught.type is kind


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
LARGEST_SIZE = 2**31 - 2
LAW_OVERFLOWS = "the simulated eigenvalues overflow: give the law in smaller units"
TRANSFORM_OVERFLOWS = "the transform overflows: give the eigenvalues and points in larger units"
REPLICATE_TOO_LARGE = "a replicate of n_samples by n_features is too large"
PSI_OVERFLOWS = "psi overflows or underflows: give eigenvalues and alphas in other units"

# A refusal is (the error's type, the start of its message, the values that must raise it).


def bad_whole_numbers(name, least, most):
    return [
        (TypeError, f"{name} must be a whole number", [2.5, NAN, INF, "3", None, True, [1]]),
        (ValueError, f"{name} must be from {least} to {most:,}", [least - 1, -1, most + 1, 2**64]),
    ]


def bad_flags(name):
    return [(TypeError, f"{name} must be True or False", [None, "yes", 2])]


def bad_vectors(name, not_finite="must be finite"):
    return [
        (TypeError, f"{name} must be real numbers", [["a"], [1j], None]),
        (ValueError, f"{name} {not_finite}", [[NAN], [INF], [-INF]]),
        (ValueError, f"{name} must be 1-dimensional", [1.0, [[1.0]]]),
        (ValueError, f"{name} must be an array, with rows of equal length", [[[1], [1, 2]]]),
        (ValueError, f"{name} is too large", [np.broadcast_to(1.0, 2**40)]),
    ]


REFUSALS = {
    "law": [
        (TypeError, "a noise law needs a ppf method", [None, sf.PointMass, SimpleNamespace(ppf=3)]),
        (
            ValueError,
            "the noise law's ppf must give one finite variance >= 0",
            [stats.norm(), SimpleNamespace(ppf=lambda q: q * NAN), SimpleNamespace(ppf=sum)],
        ),
        (
            ValueError,
            "the noise law's ppf gives no positive variance",
            [SimpleNamespace(ppf=np.zeros_like)],
        ),
        (
            ValueError,
            "the noise law's ppf must not decrease",
            [SimpleNamespace(ppf=lambda q: 2 - q)],
        ),
        (
            ValueError,
            "the noise law's values must be finite numbers >= 0",
            [atoms([value], [1]) for value in (NAN, INF, -1, "a")],
        ),
        (
            ValueError,
            "the noise law's weights must be finite numbers >= 0",
            [atoms([1, 2], [2, -1]), atoms([1, 2], [1, NAN])],
        ),
        (
            ValueError,
            "the noise law's weights must have a positive, finite sum",
            [atoms([1, 2], [0, 0]), atoms([1, 2], [1e308, 1e308]), atoms([], [])],
        ),
        (
            ValueError,
            "the noise law's values and weights must be vectors of the same length",
            [atoms([1, 2], [1]), atoms([[1]], [[1]])],
        ),
        (ValueError, LAW_OVERFLOWS, [sf.PointMass(1e308)]),
    ],
    "n_samples": bad_whole_numbers("n_samples", 1, LARGEST_SIZE),
    "n_features": bad_whole_numbers("n_features", 1, LARGEST_SIZE),
    "n_leading": bad_whole_numbers("n_leading", 1, 1000),
    ("null_sampler", "n_sim"): bad_whole_numbers("n_sim", 0, 10**8),
    ("spectrum_sampler", "n_sim"): bad_whole_numbers("n_sim", 0, 10**6),
    ("nb_distances", "n_sim"): bad_whole_numbers("n_sim", 1, 10**8),
    "workers": bad_whole_numbers("workers", 1, 1024),
    "key": bad_whole_numbers("key", 0, 2**64 - 1),
    "enough": bad_whole_numbers("enough", 0, 10**8),
    "upper": bad_flags("upper"),
    "whole": bad_flags("whole"),
    "spikes": [*bad_vectors("spikes"), (ValueError, "spikes must not be negative", [[-1.0]])],
    "eigenvalues": [
        *bad_vectors("eigenvalues"),
        (ValueError, "eigenvalues must not be negative", [[1.0, -1.0]]),
        (ValueError, "there are 4 eigenvalues, but n_samples is only 3", [np.ones(4)]),
    ],
    "points": bad_vectors("points"),
    "alphas": bad_vectors("alphas"),
    "means": [
        *bad_vectors("means"),
        (ValueError, "means must not be negative", [[-1.0]]),
        (ValueError, "means must be at least 1e-15", [[0.0], [1e-300]]),
        (ValueError, "means must be at most 1e+17", [[1e300]]),
        (ValueError, "means times (1 + dispersions) must be at most 1e+17", [[1e17]]),
    ],
    "dispersions": [
        *bad_vectors("dispersions"),
        (ValueError, "dispersions must not be negative", [[-1.0]]),
        (ValueError, "dispersions must be at most 1e+12", [[1e300]]),
    ],
    "genes": [
        *bad_vectors("genes", not_finite="must be whole numbers"),
        (ValueError, "genes must be whole numbers, and not negative", [[-1], [0.5]]),
        (ValueError, "each row of counts needs one mean, dispersion and gene number", [[0, 1]]),
    ],
    "counts": [
        (TypeError, "counts must be real numbers", [[[1, "a"]], [[1, 1j]], None]),
        (ValueError, "counts must be finite", [[[1, NAN]], [[1, INF]]]),
        (ValueError, "counts must not be negative", [[[1, -1]], [[-1e12, 3e12]]]),
        (ValueError, "counts must be at most 1e+15", [[[1, 1e300]]]),
        (ValueError, "counts must have at least one sample", [[[]]]),
        (ValueError, "counts must be 2-dimensional", [[1, 2], [[[1]]]]),
        (ValueError, "counts must be an array, with rows of equal length", [[[1], [1, 2]]]),
        (ValueError, "counts is too large", [np.broadcast_to(1.0, (2**20, 2**20))]),
    ],
}


@BACKENDS
@pytest.mark.parametrize(("kernel", "name"), [(k, name) for k in VALID for name in VALID[k]])
def test_each_bad_argument_is_named_with_its_cause(backend, kernel, name):
    call(backend, kernel, VALID[kernel])
    for kind, message, values in REFUSALS.get((kernel, name)) or REFUSALS[name]:
        for value in values:
            with refused(kind, message):
                call(backend, kernel, {**VALID[kernel], name: value})


@BACKENDS
@pytest.mark.parametrize(
    ("kernel", "changes", "message"),
    [
        (
            "null_sampler",
            {"n_sim": 10**8, "n_leading": 1000},
            "n_sim times the size of a replicate is too large",
        ),
        ("spectrum_sampler", {"law": sf.PointMass(1e308), "whole": True}, LAW_OVERFLOWS),
        ("spectrum_sampler", {"spikes": [1e308] * 40}, LAW_OVERFLOWS),
        ("sample_stieltjes", {"eigenvalues": [0, 2e-320], "points": [1e-320]}, TRANSFORM_OVERFLOWS),
        ("sample_psi", {"eigenvalues": [1.7e308], "alphas": [1.7e308]}, PSI_OVERFLOWS),
        ("nb_distances", {"counts": [[0.5, 2]]}, "counts must be whole numbers"),
    ],
)
def test_other_causes_are_named(backend, kernel, changes, message):
    with refused(ValueError, message):
        call(backend, kernel, {**VALID[kernel], **changes})


@pytest.mark.parametrize(
    ("kernel", "changes", "fast_message"),
    [
        (
            "null_sampler",
            {"n_samples": 10**7, "n_features": 10**7},
            "n_samples or n_features must be at most",
        ),
        ("spectrum_sampler", {"n_samples": 10**6, "n_features": 10**6}, REPLICATE_TOO_LARGE),
        ("spectrum_sampler", {"n_features": 10**9, "whole": True}, REPLICATE_TOO_LARGE),
    ],
)
def test_each_backend_names_its_own_limit_on_size(kernel, changes, fast_message):
    arguments = {**VALID[kernel], **changes}
    with refused(ValueError, fast_message):
        call(kernels, kernel, arguments)
    n_columns = arguments["n_features"] + len(arguments.get("spikes", []))
    shape = f"{arguments['n_samples']:,} x {n_columns:,}"
    with refused(ValueError, f"a {shape} matrix is too large to form"):
        call(reference, kernel, arguments)


@pytest.mark.parametrize("name", ["sse9", "", None, 0, b"baseline", ["baseline"]])
def test_an_unknown_instruction_set_changes_nothing(name):
    before = kernels.instruction_set()
    known = ", ".join(kernels.instruction_sets())
    with refused(ValueError, f"this processor runs {known}, not {name!r}"):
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


def answer_or_none(messages, function, *arguments):
    """None stands for a ValueError that starts with one of the messages. Any other is raised."""
    try:
        return function(*arguments)
    except ValueError as error:
        if type(error) is not ValueError or not str(error).startswith(tuple(messages)):
            raise
        return None


@given(laws(POSITIVE), st.integers(1, 40), st.integers(1, 2**31 - 2), st.booleans())
def test_extreme_laws_and_sizes_give_no_nan(law, short, long, is_wide):
    shape = (short, long) if is_wide else (long, short)
    limits = [LAW_OVERFLOWS, REPLICATE_TOO_LARGE, "n_features is too large for this noise law"]
    leading = answer_or_none(limits, lambda: kernels.null_sampler(law, *shape, 2)(2, 0))
    assert leading is None or np.isfinite(leading).all()
    spectra = answer_or_none(limits, lambda: kernels.spectrum_sampler(law, *shape, [])(1, 0))
    assert spectra is None or np.isfinite(np.r_[spectra[0]]).all()


@BACKENDS
@given(st.lists(POSITIVE, max_size=4), st.integers(4, 5), st.lists(FINITE), st.booleans())
def test_extreme_spectra_give_nan_only_where_psi_has_no_value(backend, values, n, points, upper):
    transform = answer_or_none([TRANSFORM_OVERFLOWS], backend.sample_stieltjes, values, n, points)
    assert transform is None or not np.isnan(transform).any()
    psi = answer_or_none([PSI_OVERFLOWS], backend.sample_psi, values, n, points, upper)
    if psi is not None:
        inside = 0 < len(values) < n
        exists = [a > 0 if upper else a < 0 or (a > 0 and inside) for a in points]
        assert np.isfinite(psi).tolist() == exists


@BACKENDS
@given(st.lists(READS, min_size=1, max_size=40), st.floats(-16, 18), st.floats(-20, 13))
def test_a_law_far_from_the_counts_gives_no_nan(backend, counts, log_mean, log_dispersion):
    law = [10**log_mean], [10**log_dispersion]
    limits = [
        "means must be at least",
        "means must be at most",
        "dispersions must be at most",
        "means times (1 + dispersions) must be at most",
        "the counts are too far from their means for single precision",
    ]
    distances = answer_or_none(limits, backend.nb_distances, [counts], *law, 19, 0, [0])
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
    for counts, message in [
        (None, "counts must have at least one sample"),
        ([], "counts must have at least one sample"),
        ([-1e12, 3e12], "counts must not be negative"),
        ([0, NAN, 1], "counts must be finite"),
        ([NAN], "counts must be finite"),
        ([0, INF], "counts must be finite"),
        ([0, 1e300], "counts must be at most 1e+15"),
        ([0, 9, 1], "counts must be in ascending order"),
    ]:
        with refused(ValueError, message):
            guest.dispersion(None if counts is None else np.array(counts, float))
    out = np.zeros(3)
    guest.top(LAW, 5, 9, out[:0])
    for arguments, kind, message in [
        ((None, 5, 9, out), TypeError, "a noise law needs a ppf method"),
        ((sf.PointMass(1e308), 5, 90, out), ValueError, LAW_OVERFLOWS),
        ((LAW, 0, 9, out), ValueError, "n_samples must be from 1"),
        ((LAW, 5, -1, out), ValueError, "n_features must be from 1"),
        ((LAW, 5, 9, None), TypeError, "out must be an array"),
    ]:
        with refused(kind, message):
            guest.top(*arguments)
    assert not out.any()
