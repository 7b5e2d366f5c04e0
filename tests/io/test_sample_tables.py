import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikefast._data.annotations import match_rows
from spikefast.io import read_samples

ROWS = [("S2", "May", "D1"), ("S0", "June", "D1"), ("S1", "May", "D2")]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "samples.txt").write_text(content)
        return read_samples(tmp_path / "samples.txt", **options)

    return read


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("sample,batch,donor", "{0},{1},{2}"),
        (",Run,batch,donor", "{i},{0},{1},{2}"),
        (",batch,donor,code", "{i},{1},{2},{0}"),
        ("Unnamed: 0,id,batch,donor", "{i},{0},{1},{2}"),
        ('"","batch","donor"', '"{0}","{1}","{2}"'),
        (",sample,batch,donor", "{0},{0},{1},{2}"),
        ("batch\tdonor", "{0}\t{1}\t{2}"),
        ("Run,donor,batch", "{0},{2},{1}"),
        ("donor,sample,batch", "{2},{0},{1}"),
        ("# made today\n#SampleID\tbatch\tdonor", "{0}\t{1}\t{2}"),
        ("batch,donor,code", "{1},{2},{0}"),
        ("#code,batch,donor", "{0},{1},{2}"),
        (",sample,batch,donor,", ",{0},{1},{2},"),
        ("Our study\nid;batch;donor", "{0};{1};{2}"),
    ],
)
def test_the_names_are_found_however_the_table_was_saved(header, row, read):
    table = read("\n".join([header, *(row.format(*cells, i=i) for i, cells in enumerate(ROWS))]))
    assert sorted(table.columns) == ["batch", "donor"]
    assert list(table[["batch", "donor"]].itertuples(name=None)) == ROWS


@pytest.mark.parametrize("start", ["Study\nid", "Our study\ncode", "Study\n\ncode"])
def test_a_title_is_no_header_of_two_columns(read, start):
    assert read(f"{start}\tbatch\na\tMay\nb\tJune\n").to_dict() == {
        "batch": {"a": "May", "b": "June"}
    }


def test_columns_get_the_types_that_were_meant(read):
    table = read(
        "sample\tmito\tlane\tgene\treads\na\t5.1%\t01\tWT\t1,100\nb\t7 %\t02\tnull\t2,500\n",
        decimal=".",
    )
    assert table.to_numpy().tolist() == [[5.1, "01", "WT", 1100], [7, "02", "null", 2500]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sample,,sex\na,May,F\nb,June,M\n", "column 2 has no name"),
        ("sample,batch,batch\na,May,1\nb,June,2\n", "column 3 repeats the name 'batch'"),
        ("sample,batch\na,May\nb,June\nc,may\n", "both 'May' and 'may'"),
        ("sample,batch\na,1\nb,2\nc,2b\n", "batch of c: '2b'.*start each level with a letter"),
        ("", "empty"),
        ("a,dry\nb,wet\nc,dry\n", "header or data.*header=True"),
        ("s1,May\ns2,June\n", "header or data"),
        ("sample,batch\na,May\nb,June\nc,May.\n", "both 'May' and 'May.'"),
        ("sample,dose\na,1\nb,2\nc,none\n", "dose of c: 'none' is not a number"),
        ('sample,note\na,"fine\nb,fine"\nc,fine\n', "line 2 has a quote"),
    ],
)
def test_what_is_unclear_is_refused(content, cause, read):
    with pytest.raises(ValueError, match=cause):
        read(content)


SHEET = "sample,group,reads\na,dry,10\nb,wet,20\nc,dry,35\nd,wet,40\ne,dry,52\n"


@pytest.mark.parametrize(
    "last",
    [
        "Total,,157",
        "TOTAL,all,157",
        "Total (n = 5),,1",
        "Gesamt,,157",
        ",,157",
        ",Sum,157",
        "Sum,,157\nMean,,31.4",
        "Weighed in May,,",
        "Unchecked",
        "#f,wet,9",
        "sample,group,reads",
    ],
)
def test_a_row_that_is_no_sample_is_left_out_with_a_warning(last, read):
    with pytest.warns(UserWarning, match="left out the rows"):
        table = read(SHEET + last)
    assert table.equals(read(SHEET))


def test_a_title_as_wide_as_the_table_is_not_its_header(read):
    with pytest.warns(UserWarning, match="left out the rows Our study"):
        assert read("Our study, May, 2024\n" + SHEET).equals(read(SHEET))


@pytest.mark.parametrize("last", ["Total,dry,9", "f,wet,157", "f,,", "f,new,9", "f,wet"])
def test_a_sample_that_is_like_a_total_is_kept(last, read):
    assert len(read(SHEET + last)) == 6


def test_a_total_of_few_samples_is_known_by_its_blank(read):
    with pytest.warns(UserWarning, match="left out the rows All"):
        assert len(read("sample,group,n\na,x,1\nb,y,2\nc,x,4\nAll,,7\n")) == 3


def test_a_sample_called_donor_is_no_header(read):
    assert list(read("code,group\nDonor,a\nHost,b\nGraft,a\n").index) == ["Donor", "Host", "Graft"]


NOTES = st.text(st.sampled_from('ab "\n,;'), min_size=1, max_size=4).map("x{}x".format)


@given(NOTES, st.integers(0, 3), st.sampled_from("\t,;"), st.sampled_from(["\n", "\r\n"]))
def test_a_quoted_note_stays_one_cell(tmp_path_factory, note, row, separator, end):
    path = tmp_path_factory.getbasetemp() / "notes.txt"
    table = pd.DataFrame({"group": list("uvuv"), "rin": 7.5, "lane": 1, "note": "ok"}, list("abcd"))
    table.iloc[row, 3] = note
    table.to_csv(path, sep=separator, lineterminator=end, index_label="sample")
    pd.testing.assert_frame_equal(read_samples(path), table)


def test_rows_are_matched_on_the_column_that_holds_the_names(read):
    content = "Run,Sample Name,tissue\nR2,G1,root\nR1,G2,leaf\nR3,G3,leaf\n"
    table = read(content)
    for given_table in table, table.reset_index(drop=True), read(content, name_column="Run"):
        assert list(match_rows(given_table, ["R1", "R2"]).tissue) == ["leaf", "root"]
    assert list(match_rows(table, ["R1", "R2"])) == ["tissue"]
    with pytest.raises(ValueError, match="no row for the sample 'mass', nor for exons"):
        match_rows(table, ["R1", "R2", "R3", "mass", "exons"])
    with pytest.raises(ValueError, match="both 'Run' and 'control'"):
        match_rows(table.assign(control=["R1", "R2", "R3"]), ["R1", "R2"])


def test_a_numbered_table_is_not_matched_on_a_covariate():
    table = pd.DataFrame({"order": [3, 1, 2], "dose": [5, 6, 7]})
    assert match_rows(table, ["1", "2", "3"]) is table


@pytest.mark.parametrize(
    ("name", "shape"), [("samples_note.csv", (6, 2)), ("samples.xlsx", (6, 1))]
)
def test_tables_in_the_layouts_of_real_ones(name, shape, data_folder):
    assert read_samples(data_folder / "tables" / name).shape == shape
