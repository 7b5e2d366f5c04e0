import pytest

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
        ("Our study\nid;batch;donor", "{0};{1};{2}"),
    ],
)
def test_the_names_are_found_however_the_table_was_saved(header, row, read):
    table = read("\n".join([header, *(row.format(*cells, i=i) for i, cells in enumerate(ROWS))]))
    assert sorted(table.columns) == ["batch", "donor"]
    assert list(table[["batch", "donor"]].itertuples(name=None)) == ROWS


def test_a_title_is_no_header_of_two_columns(read):
    assert read("Our study\nid\tbatch\na\tMay\nb\tJune\n").to_dict() == {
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
        ("", "needs a header"),
    ],
)
def test_what_is_unclear_is_refused(content, cause, read):
    with pytest.raises(ValueError, match=cause):
        read(content)
