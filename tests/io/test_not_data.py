"""What is not data is left out in plain sight, or refused with advice that works."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikefast.io import read_matrix

ROWS = "A\t1\t2\t4\nB\t3\t5\t1\nC\t7\t1\t9\n"


@pytest.mark.parametrize(
    ("text", "dropped"),
    [
        (f"gene\ta\tb\tc\n{ROWS}All\t11\t8\t14\n", []),
        (f"gene\ta\tb\tc\n{ROWS}library_size\t99\t99\t99\n", []),
        ("gene\ta\tb\tc\tpooled\nA\t1\t2\t4\t7\nB\t3\t5\t1\t9\nC\t7\t1\t9\t17\n", ["pooled"]),
        ("\tgene\ta\tb\tc\n1\tA\t1\t2\t4\n2\tB\t3\t5\t1\n3\tC\t7\t1\t9\n", [""]),
        ("gene\tGC\ta\tb\tc\nA\t0.4\t1\t2\t4\nB\t0.5\t3\t5\t1\nC\t0.6\t7\t1\t9\n", ["GC"]),
    ],
)
def test_totals_and_row_numbers_under_any_name_are_left_out(text, dropped, tmp_path):
    (tmp_path / "t.tsv").write_text(text)
    with pytest.warns(UserWarning, match="t.tsv: left out the"):
        frame = read_matrix(tmp_path / "t.tsv")
    assert frame.to_dict("list") == {"A": [1, 2, 4], "B": [3, 5, 1], "C": [7, 1, 9]}
    assert frame.attrs["dropped_columns"] == dropped


RNG = np.random.default_rng(1)
COUNTS = pd.DataFrame(
    RNG.poisson(RNG.lognormal(5, 1.5, (40, 1)), (40, 6)),
    pd.Index([f"G{i}" for i in range(40)], name="gene"),
    [f"leaf_{k}" for k in range(6)],
)
RIGHT = COUNTS.T.rename_axis(columns=None)
ODD = RNG.integers(1, 900, 40)


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        content = table if isinstance(table, str) else table.to_csv()
        (tmp_path / "t.csv").write_bytes(content.encode(options.get("encoding", "utf-8")))
        return read_matrix(tmp_path / "t.csv", **options)

    return read


def test_a_row_that_is_left_out_is_named_and_can_be_kept(read):
    table = COUNTS.rename({"G3": "Response"})
    with pytest.warns(UserWarning, match="left out the rows Response") as caught:
        assert read(table).shape == (6, 39)
    assert caught[0].filename == __file__
    assert read(table, keep_rows="Response").shape == (6, 40)
    assert read(table, drop_rows="Response").attrs["dropped_rows"] == ["Response"]


@pytest.mark.parametrize(
    "extra", [{"startID": ODD}, {"ENDID": ODD}, {"cluster_id": ODD}, {"taxonId": ODD}, {"s": None}]
)
def test_identifiers_and_empty_columns_are_left_out(read, extra):
    with pytest.warns(UserWarning, match=f"left out the columns {next(iter(extra))}"):
        assert read(COUNTS.assign(**extra)).equals(RIGHT)


def test_a_sample_whose_name_ends_in_id_is_kept(read):
    names = ["hybrid", "lipid", "COVID", "SCID", "acid", "liquid"]
    assert list(read(COUNTS.set_axis(names, axis=1)).index) == names


@pytest.mark.parametrize(
    ("scale", "extra"),
    [
        (1, {"exons": ODD}),
        (1, {f"x{'abcdefgh'[k]}": RNG.permutation(ODD) for k in range(8)}),
        (1, {"left": ODD, "right": ODD + 5}),
        (1.37, {"peptides": COUNTS.leaf_0 // 9 + 1}),
        (10**5, {"peptides": COUNTS.leaf_0 // 9 + 1}),
    ],
)
@pytest.mark.parametrize("is_before", [True, False])
def test_numeric_annotation_is_refused_until_the_samples_are_named(read, scale, extra, is_before):
    parts = [COUNTS * scale, pd.DataFrame(extra, COUNTS.index)]
    table = pd.concat(parts[::-1] if is_before else parts, axis=1)
    with pytest.raises(ValueError, match=r"drop_columns=.*sample_columns=") as error:
        read(table)
    named = [name for name in table if repr(name) in str(error.value)]
    for advice in {"drop_columns": named}, {"sample_columns": "leaf_*"}:
        pd.testing.assert_frame_equal(read(table, **advice), RIGHT * scale)


def test_annotation_after_intervals_is_refused_too(read):
    sites = pd.DataFrame({"chr": "chr1", "start": ODD, "end": ODD + 9}, COUNTS.index)
    with pytest.raises(ValueError, match="'donor' does not follow"):
        read(sites.join(COUNTS).assign(donor=ODD[::-1]).to_csv(index=False))


def test_groups_of_centred_values_are_not_taken_for_annotation(read):
    values = np.outer(RNG.normal(size=40), [1, 1, 1, -1, -1, -1]) + RNG.normal(0, 0.1, (40, 6))
    assert read(pd.DataFrame(values, COUNTS.index, list("cdeuvw"))).shape == (6, 40)


@pytest.mark.filterwarnings("ignore:.*left out the")
@pytest.mark.parametrize(
    ("content", "steps"),
    [
        (COUNTS.to_csv() + "#G9,1,2,3,4,5,6\n", [{"drop_rows": ["#G9"]}]),
        (COUNTS.to_csv() + "Counted in May\n", [{"drop_rows": ["Counted in May"]}]),
        (COUNTS.to_csv() + "site,a,a,a,b,b,b\n", [{"drop_rows": ["site"]}]),
        (COUNTS.to_csv() + ",1,2,3,4,5,6\n", [{"drop_rows": [""]}]),
        (COUNTS.assign(arm=[*ODD[1:], "X"]).to_csv(), [{"drop_columns": ["arm"]}]),
        (
            COUNTS.rename_axis("what").reset_index().set_axis(ODD).to_csv(index_label="bin"),
            [{"name_column": "what"}, {"sample_columns": ["leaf_*"]}],
        ),
    ],
    ids=range(6),
)
def test_the_keywords_that_errors_advise_lead_to_the_right_result(read, content, steps):
    options = {}
    for step in steps:
        with pytest.raises(ValueError, match=f"{next(iter(step))}="):
            read(content, **options)
        options |= step
    assert read(content, **options).equals(RIGHT)


def test_telling_the_layout_does_not_lose_the_samples_names(read):
    table = RIGHT.rename_axis("pond").reset_index().set_axis([0.03] * 6).rename_axis("cutoff")
    options = {"features_in_rows": False}
    for step in {"name_column": "pond"}, {"drop_columns": "cutoff"}:
        with pytest.raises(ValueError, match=f"{next(iter(step))}="):
            read(table, **options)
        options |= step
    assert read(table, **options).equals(RIGHT)


def test_a_first_line_that_could_be_data_is_settled_by_header(read):
    content = "x,1,2\ny,3,4\n"
    with pytest.raises(ValueError, match="header=True or header=False"):
        read(content)
    assert read(content, header=True).to_dict() == {"y": {"1": 3, "2": 4}}
    assert read(content, header=False).to_dict("list") == {"x": [1, 2], "y": [3, 4]}
    with pytest.warns(UserWarning, match="left out the columns column2"):
        alone = read("E1,Ab,5\nE2,Cd,7\n", header=False)
    assert alone.to_dict("index") == {"t": {"E1": 5, "E2": 7}}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(encoding, tmp_path):
    (tmp_path / "t.csv").write_text("gene,5 µM,b\nx,1,2\n", encoding)
    with pytest.raises(ValueError, match=f"encoding=.*{encoding}"):
        read_matrix(tmp_path / "t.csv")
    assert list(read_matrix(tmp_path / "t.csv", encoding=encoding).index) == ["5 µM", "b"]


def test_a_pattern_that_matches_nothing_is_refused(read):
    with pytest.raises(ValueError, match=r"no column matches 'root_\*'.*leaf_0"):
        read(COUNTS, sample_columns=["leaf_0", "root_*"])


def test_a_table_of_samples_says_which_columns_are_samples(read):
    sheet = pd.DataFrame({"tissue": "leaf", "run": RIGHT.index[::-1]}, list("uvwxyz"))
    with pytest.warns(UserWarning, match="left out the columns pooled"):
        assert read(COUNTS.assign(pooled=COUNTS.leaf_0), samples=sheet).equals(RIGHT)
    assert read(RIGHT, samples=sheet).equals(RIGHT)
    with pytest.raises(ValueError, match="'leaf_0' where the table of samples has 'Leaf 0'"):
        read(COUNTS, samples=sheet.replace("leaf_0", "Leaf 0"))
    with pytest.raises(ValueError, match="no column of the table of samples holds"):
        read(COUNTS, samples=sheet[["tissue"]])


@given(st.permutations([*COUNTS, "mass", "note", "Total"]), st.sampled_from("\t,;"))
def test_named_samples_are_read_wherever_they_stand(tmp_path_factory, order, separator):
    path = tmp_path_factory.getbasetemp() / "named.txt"
    COUNTS.assign(mass=ODD / 7, note='a "b",\nc', Total=None)[order].to_csv(path, sep=separator)
    assert read_matrix(path, sample_columns=list(COUNTS)).sort_index().equals(RIGHT)
