import numpy as np
import pytest

import spikefast as sf
from spikefast import hc


@pytest.mark.parametrize(
    ("n", "h", "pvalue"),
    [
        (100, -1, 0.998741845),
        (100, 3, 0.151784211),
        (100, 5, 0.0439915473),
        (1000, 3, 0.16788441),
        (1000, 5, 0.0441579293),
    ],
)
def test_the_null_law_matches_r_qqconf(n, h, pvalue):
    assert hc.null_pvalue(h, n) == pytest.approx(pvalue, abs=1e-8)
    assert hc.critical_value(pvalue, n) == pytest.approx(h, abs=1e-5)


@pytest.mark.parametrize("plus", [False, True])
@pytest.mark.parametrize(("n", "fraction"), [(1, 0.5), (4, 1), (7, 0.5), (300, 0.5)])
def test_the_null_law_matches_simulation(n, fraction, plus):
    p = np.sort(np.random.default_rng(n).random((40_000, n)))[:, : max(1, int(n * fraction))]
    scores = n**0.5 * (np.arange(1, p.shape[1] + 1) / n - p) / np.sqrt(p * (1 - p))
    statistics = scores.max(axis=1, initial=-np.inf, where=p > plus / n)
    for h in -0.5, 0.3, 1.5, 3:
        found = hc.null_pvalue(h, n, plus=plus, fraction=fraction)
        assert found == pytest.approx(np.mean(statistics > h), abs=0.01)


def test_tiny_pvalues_keep_their_precision():
    assert hc.null_pvalue(1e9, 500) == pytest.approx(1e-18, rel=1e-6)  # only the smallest can do it


@pytest.mark.parametrize("h", [1.5, 3, 4.5])
def test_the_extrapolation_is_close_to_the_exact_law(h, monkeypatch):
    exact = hc.null_pvalue(h, 20_000, plus=True)
    monkeypatch.setattr(hc._null, "EXACT_STEPS", 1000)
    assert hc.null_pvalue(h, 20_000, plus=True) == pytest.approx(exact, rel=0.02)
    assert exact < hc.null_pvalue(h, 10**9, plus=True) < 1


def test_the_statistics_by_hand():
    assert hc.tukey(np.r_[np.full(11, 0.01), np.full(239, 0.5)]) == pytest.approx(-0.435, abs=5e-4)
    pvalues = [0.9, 0.01, 0.3, 0.8]
    assert sf.higher_criticism(pvalues).statistic == pytest.approx(2 * 0.24 / (0.01 * 0.99) ** 0.5)
    assert sf.higher_criticism(pvalues, plus=True).statistic == pytest.approx(2 * 0.2 / 0.21**0.5)
    np.testing.assert_allclose(hc.detection_boundary([0.6, 0.75, 0.96]), [0.1, 0.25, 0.64])


def test_the_ends_of_the_range():
    assert sf.higher_criticism([0, 0.5]) == hc.HigherCriticism(np.inf, 0)
    assert sf.higher_criticism([1, 1, 1, 1]) == hc.HigherCriticism(-np.inf, 1)


@pytest.mark.parametrize("n_samples", [None, 60])
def test_the_threshold_maximises_its_formula(n_samples):
    rng = np.random.default_rng(0)
    pvalues = np.sort(np.r_[rng.random(900), rng.beta(0.4, 30, 100)])
    scores = {}
    for j, p in enumerate(pvalues[:499], 1):
        u = j / 1000
        if n_samples is None:
            scores[p] = (u - p) / (u * (1 - u)) ** 0.5
        elif p > np.log(1000) / 1000:
            scores[p] = (u - p) / (u + max(n_samples**0.5 * (u - p), 0)) ** 0.5
    assert sf.hc_threshold(rng.permutation(pvalues), n_samples) == max(scores, key=scores.get)


def test_an_empty_range_keeps_the_whole_block_of_ties():
    search = hc.threshold_search(np.r_[np.full(700, 0.001), np.full(300, 0.5)], 50)
    assert (search.threshold, search.n_kept, search.at_cap) == (0.001, 700, True)


@pytest.mark.parametrize(
    ("pvalues", "cause"),
    [
        ([], "empty"),
        ([0.1, np.nan], "NaN"),
        (np.ma.masked_less([0.1, 0.6], 0.5), "masked"),
        ([1.5], "0 to 1"),
        ([[0.1]], "dimension"),
        (["a"], "text"),
    ],
)
def test_bad_pvalues_are_named(pvalues, cause):
    for function in sf.higher_criticism, sf.hc_threshold, hc.tukey:
        with pytest.raises((TypeError, ValueError), match=cause):
            function(pvalues)


@pytest.mark.parametrize("n_samples", [None, 50])
def test_a_block_of_large_ties_is_not_kept(n_samples):
    assert hc.threshold_search(np.r_[np.zeros(10), np.ones(990)], n_samples).n_kept == 10
