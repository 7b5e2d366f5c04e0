"""Any shape, type, layout and value gives a finite answer or a clear refusal.

Each test also has plain examples, which it must answer: refusing everything does not pass.
"""

import contextlib
import itertools
import traceback

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

import spikefast as sf

LAYOUTS = [
    np.asarray,
    np.asfortranarray,
    lambda x: np.repeat(x, 2, axis=1)[::-1, ::2],
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: sparse.csr_array(x.astype(np.result_type(x, np.float32))),
]
DTYPES = st.sampled_from(
    [np.bool_, np.int8, np.uint64, np.int64, np.float16, np.float32, np.float64]
)
SHAPES = array_shapes(min_dims=2, max_dims=2, min_side=1, max_side=14)
COUNTS = sf.simulate.clustered_counts(14, 30, rng=0).counts
PLAIN = [layout(COUNTS) for layout in LAYOUTS]
PLAIN += [COUNTS.astype(kind) for kind in (np.uint64, np.float32, np.float64)]
RIVALS = sorted(set(sf.methods.__all__) - {"Comparison", "compare"})


@st.composite
def matrices(draw):
    """Either arbitrary cells, or noise whose rows and columns have wildly different scales."""
    if draw(st.booleans()):
        matrix = draw(arrays(DTYPES, SHAPES))
    else:
        rng, (n, d) = np.random.default_rng(draw(st.integers(0, 99))), draw(SHAPES)
        spread, unit = (
            draw(st.sampled_from([0, 1, 8, 60])),
            draw(st.sampled_from([-140, 0, 3, 140])),
        )
        powers = unit + rng.uniform(-spread, 0, (3 * n, 1)) + rng.uniform(-spread, 0, 3 * d)
        matrix = rng.exponential(10.0**powers)
    return draw(st.sampled_from(LAYOUTS))(matrix)


def must_answer(*options):
    """Add every plain matrix as an example, with each tuple of the other arguments."""

    def decorate(test):
        for matrix, others in itertools.product(PLAIN, options):
            test = example(matrix, *others)(test)
        return test

    return decorate


@contextlib.contextmanager
def refusals(matrix):
    """Let through only the errors that we raise ourselves: others would not name the cause."""
    try:
        yield
    except ValueError as error:
        if any(matrix is plain for plain in PLAIN):
            raise
        site = traceback.extract_tb(error.__traceback__)[-1]
        if not (site.filename.startswith(sf.__path__[0]) and site.line.startswith("raise")):
            raise


@given(
    matrices(),
    st.sampled_from(["gamma", "white", sf.PointMass(1.0), sf.TruncatedGamma(0.01, 1.0, 1.0)]),
    st.sampled_from(["calibrated", "paper"]),
    st.sampled_from([None, "log10", "log-normalize"]),
    st.booleans(),
)
@must_answer(
    ("gamma", "calibrated", "log-normalize", True),
    ("white", "paper", "log10", False),
    (sf.PointMass(1.0), "calibrated", None, True),
)
def test_counting(matrix, noise, rule, transform, center):
    with refusals(matrix):
        result = sf.count_spikes(
            matrix, noise, rule=rule, transform=transform, center=center, n_sim=128
        )
        assert 0 <= result.n_spikes <= result.spectrum.rank
        assert np.isfinite(np.r_[result.eigenvalues, result.population_spikes]).all()
        assert ((result.stages.pvalue >= 0) & (result.stages.pvalue <= 1)).all()
        assert not np.isnan(result.stages.threshold).any()
        assert "nan" not in str(result)


@given(matrices(), st.sampled_from(["gamma", "white", sf.Discrete([0, 1, 3])]), st.booleans())
@must_answer(("gamma", False), ("white", True))
def test_the_envelope(matrix, noise, lower):
    with refusals(matrix):
        result = sf.psi_envelope(matrix, noise=noise, lower=lower, n_sim=19)
        assert 0 < result.pvalue <= 1
        assert np.isfinite(result.upper.simulated).all()


@given(matrices(), st.sampled_from(RIVALS))
@must_answer(*zip(RIVALS))
def test_the_rivals(matrix, name):
    with refusals(matrix):
        result = getattr(sf.methods, name)(matrix)
        assert np.isfinite(result.population_spikes).all()
        assert not np.isnan(result.stages.threshold).any()


@given(
    matrices(),
    st.none() | st.integers(1, 4),
    st.sampled_from(["auto", "nb", "ks"]),
    st.sampled_from([None, "standardized", "slides"]),
)
@must_answer((None, "auto", None), (2, "nb", "slides"), (2, "ks", "standardized"))
def test_clustering(matrix, n_clusters, screen, embedding):
    with refusals(matrix):
        result = sf.ifpca(matrix, n_clusters, screen, embedding=embedding, n_sim=39, n_restarts=2)
        assert np.isfinite(result.embedding).all()
        assert ((result.pvalues > 0) & (result.pvalues <= 1)).all()
        assert result.n_clusters <= (n_clusters or len(result.labels))


@pytest.mark.parametrize(
    "call",
    [
        lambda: sf.count_spikes(np.broadcast_to(1.0, (2, 2**31))),
        lambda: sf.count_spikes(sparse.csr_array((400_000, 400_000))),
        lambda: sf.spectrum(sparse.csr_array((40_000, 40_000))),
        lambda: sf.count_spikes(np.broadcast_to(1.0, (2000, 10**6)), backend="reference"),
        lambda: sf.simulate_top_eigenvalue(sf.PointMass(1), n_samples=10**7, n_features=10**7),
        lambda: sf.simulate.coverage(10**6, 10**6),
        lambda: sf.nb_goodness_of_fit(np.eye(3), 10**9),
    ],
)
def test_sizes_past_the_limits_are_refused(call):
    with pytest.raises(ValueError, match=r"too large|at most|must be from"):
        call()
