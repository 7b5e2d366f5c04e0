"""The ways in agree with each other, and so do the results."""

from inspect import signature

import numpy as np
import pytest
from anndata import AnnData

import spikefast as sf
from spikefast._data.transformed import Transformed
from spikefast._prepare import choice
from spikefast._prepare.transforms import Transform

COUNTS = sf.simulate.clustered_counts(45, 600, 3, n_informative=90, fold_change=6, rng=0).counts
DEPTHS = sf.simulate.gene_coverage(30, rng=0)[0]


def defaults(call):
    return {name: parameter.default for name, parameter in signature(call).parameters.items()}


@pytest.mark.parametrize(
    ("call", "data", "options", "answer"),
    [
        (sf.count_spikes, COUNTS, {"max_spikes": 1}, "n_spikes"),
        (sf.pca, COUNTS, {"max_spikes": 1}, "scores"),
        (sf.pca, COUNTS, {"n_components": 4, "equalize": False}, "scores"),
        (sf.ifpca, COUNTS, {"n_genes": 50}, "embedding"),
        (sf.shape_outliers, DEPTHS, {"n_components": 1}, "scores"),
    ],
)
def test_every_result_has_settings_that_repeat_it_and_notes_that_it_prints(
    call, data, options, answer
):
    result = call(data, **options)
    assert result.settings.items() >= options.items()
    assert np.array_equal(getattr(call(data, **result.settings), answer), getattr(result, answer))
    assert isinstance(result.notes, tuple)
    assert all(note in str(result) for note in result.notes)


@pytest.mark.parametrize(
    ("tool", "key"), [(sf.tl.count_spikes, "spikes"), (sf.tl.pca, "pca"), (sf.tl.ifpca, "ifpca")]
)
def test_every_tool_stores_its_notes(tool, key):
    assert "log-normalized" in tool(AnnData(COUNTS), copy=True).uns[key]["notes"]


def test_pca_takes_every_keyword_of_the_count():
    assert defaults(sf.pca).items() >= defaults(sf.count_spikes).items()
    assert sf.pca(COUNTS).n_components == 2
    assert sf.pca(COUNTS, max_spikes=1).n_components == 1


@pytest.mark.parametrize(
    ("estimator", "function"), [(sf.sklearn.IFPCA, sf.ifpca), (sf.sklearn.SpikePCA, sf.pca)]
)
def test_an_estimator_has_its_functions_defaults(estimator, function):
    ours, theirs = defaults(estimator), defaults(function)
    shared = ours.keys() & theirs.keys()
    assert len(shared) >= 5
    assert {name: ours[name] for name in shared} == {name: theirs[name] for name in shared}


def test_a_new_transform_is_one_class_and_one_line(monkeypatch):
    class SquareRoot(Transform):
        name = "sqrt"
        action = "square roots were taken"

        def apply(self, data):
            return Transformed(data, lambda chunk, _: np.sqrt(chunk.values, dtype=float))

        def log2_fold(self, means, data):
            return 2 * np.log2((means.inside + 1) / (means.outside + 1))

    monkeypatch.setattr(choice, "TRANSFORMS", (*choice.TRANSFORMS, SquareRoot))
    # Only untransformed features would be scaled to equal noise.
    result = sf.pca(COUNTS, 3, transform="sqrt", equalize=False)
    by_hand = sf.pca(COUNTS**0.5, 3, transform=None, equalize=False)
    np.testing.assert_allclose(result.scores, by_hand.scores)
    np.testing.assert_allclose(result.project(COUNTS[:3]), by_hand.project(COUNTS[:3] ** 0.5))
    assert "square roots were taken" in result.notes[0]
    markers = sf.ifpca(COUNTS, 3, transform="sqrt").markers
    assert len(markers)
    assert np.array_equal(markers.log2_fold > 0, markers.direction == "up")
