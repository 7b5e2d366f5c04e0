"""Tables as people save them after some work in R, pandas or a spreadsheet."""

import numpy as np
import pandas as pd
import pytest

from spikefast._data.annotations import match_rows
from spikefast.io import read_matrix, read_samples

GENES = [f"G{i}" for i in range(120)]
RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(RNG.poisson(RNG.lognormal(4, 2, (120, 1)), (120, 6)), GENES, list("abcdef"))


@pytest.fixture
def save(tmp_path):
    def save(table):
        text = table if isinstance(table, str) else table.to_csv()
        (tmp_path / "t.csv").write_text(text)
        return tmp_path / "t.csv"

    return save


def test_row_numbers_are_no_names_after_sorting(save):
    table = COUNTS.reset_index(names="gene").sort_values("a")
    with pytest.warns(UserWarning, match=r"columns \(unnamed\)"):
        assert read_matrix(save(table))[GENES].equals(COUNTS.T)


@pytest.mark.parametrize("summary", ["sum", "mean"])
@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(("axis", "keyword"), [(0, "keep_rows"), (1, "keep_columns")])
def test_a_sum_or_mean_at_either_end_is_left_out(save, summary, is_first, axis, keyword):
    extra = COUNTS.agg(summary, axis=axis).to_frame("overall")
    parts = [COUNTS, extra if axis else extra.T]
    path = save(pd.concat(parts[::-1] if is_first else parts, axis=axis))
    with pytest.warns(UserWarning, match="left out the .* overall"):
        assert read_matrix(path).to_dict() == COUNTS.T.to_dict()
    assert sum(read_matrix(path, **{keyword: "overall"}).shape) == 127


def test_equal_columns_are_no_mean(save):
    assert len(read_matrix(save(COUNTS.assign(**dict.fromkeys("bcdef", COUNTS.a))))) == 6


def test_counts_beside_two_other_measures_are_refused(save):
    measures = [(COUNTS / 3.3).add_suffix("_fpkm"), (COUNTS / 2.3).add_suffix("_tpm")]
    path = save(COUNTS.join(measures))
    with pytest.raises(ValueError, match=r"fractions.*sample_columns="):
        read_matrix(path)
    assert read_matrix(path, sample_columns="?").equals(COUNTS.T)


def test_the_word_sample_may_label_the_header(save):
    path = save(COUNTS.rename_axis("Sample"))
    with pytest.raises(ValueError, match="features_in_rows="):
        read_matrix(path)
    assert read_matrix(path, features_in_rows=True).equals(COUNTS.T)


@pytest.mark.parametrize("corner", ["", "gene"])
def test_groups_may_stand_above_the_names(save, corner):
    path = save(f"{corner},dry,dry,dry,wet,wet,wet\n{COUNTS.to_csv()}")
    with pytest.warns(UserWarning, match=f"left out the rows {corner or 'dry'}"):
        assert read_matrix(path).equals(COUNTS.T)


def test_silac_channels_are_not_mixed_with_their_sums(save):
    parts = [COUNTS.add_prefix(f"Intensity {label}") for label in ("", "L ", "H ")]
    path = save(pd.concat(parts, axis=1).rename_axis("Protein IDs"))
    with pytest.raises(ValueError, match=r"part of 'Intensity a'.*sample_columns="):
        read_matrix(path)
    assert list(read_matrix(path, sample_columns="Intensity H *").index[:2]) == ["H a", "H b"]


def test_a_pattern_shows_that_the_first_column_is_data(save):
    path = save(COUNTS.add_prefix("leaf_").to_csv(index=False))
    assert read_matrix(path, sample_columns="leaf_*").shape == (6, 120)
    path = save(COUNTS.assign(code=GENES).to_csv(index=False))
    assert read_matrix(path, sample_columns="?").equals(COUNTS.T)


def test_day_numbers_are_reported_only_among_symbols(save):
    table = COUNTS.rename({"G5": "44621"})
    with pytest.warns(UserWarning, match="some names are dates.*: 44621$"):
        read_matrix(save(table))
    read_matrix(save(table.rename({"G6": "7157"})))


def test_parquet_may_have_lists_and_consecutive_ids(tmp_path):
    table = COUNTS.set_axis(range(100, 220)).assign(terms=[["x", "y"]] * 120)
    table.to_parquet(tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match="left out the columns terms"):
        assert read_matrix(tmp_path / "t.parquet").columns[0] == "100"


def test_mothur_counts_its_features_under_several_names(save):
    with pytest.warns(UserWarning, match="label, numRepOtus"):
        assert read_matrix(save("label,Group,numRepOtus,Otu1,Otu2\n0.03,a,2,5,7\n")).shape == (1, 2)


def test_one_word_above_two_columns_of_text(save):
    path = save("Overview\nmouse,group\na,dry\nb,wet\n")
    with pytest.raises(ValueError, match="header="):
        read_samples(path)
    assert read_samples(path, header=True).to_dict() == {"group": {"a": "dry", "b": "wet"}}
    assert list(read_samples(save("group\na,dry\nb,wet\n"), header=False).index) == ["a", "b"]


def test_a_note_may_hold_commas_and_a_line_break(save):
    table = read_samples(save('sample,group,note\na,dry,"pale, thin, torn\nagain"\nb,wet,fine\n'))
    assert list(table.note) == ["pale, thin, torn\nagain", "fine"]


def test_a_numbered_sample_is_no_total(save):
    rows = "".join(f"leaf{i},{dose}\n" for i, dose in enumerate([1, 1, 2, 2, 4, 10]))
    assert len(read_samples(save(f"sample,dose\n{rows}"))) == 6


def test_other_names_without_a_header_can_be_matched(save):
    table = read_samples(save(",group,sample\nrun1,dry,a\nrun2,wet,b\n"))
    assert match_rows(table, ["run2", "run1"]).to_dict("list") == {"group": ["wet", "dry"]}


@pytest.mark.parametrize("mark", ["<LOD", " Filtered", "-999"])
def test_other_marks_of_a_gap_can_be_named(save, mark):
    path = save(COUNTS.assign(b=[mark] * 100 + [1] * 20))
    gaps = read_matrix(path, missing_values=mark.strip()).isna().sum(axis=1)
    assert list(gaps) == [0, 100, 0, 0, 0, 0]
