import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikefast.io import read_matrix

pytestmark = pytest.mark.filterwarnings("ignore:.*left out the")

CLEAN = "gene,a,b\nTP53,1,2\nNA,3,4\n001,5,6\n"
VALUES = [[1, 3, 5], [2, 4, 6]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.txt").write_bytes(text.encode())
        return read_matrix(tmp_path / "t.txt", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in ("\t", ";", " ", ", ", "   ", "|")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n", "\n# x\n")),
        *(top + CLEAN for top in ("\ufeff", "#", "Counts\n", "Counts, run 2\n\n", "Year,2024,\n")),
        *(CLEAN + end for end in ("Total,9,12", "__no_feature,1,1", "N_unmapped,,", "sum,9,12")),
        "Counts, of the, second run\n" + CLEAN,
        ",dry,wet\n" + CLEAN,
        CLEAN + "Counted in May,,\n",
        CLEAN.replace("b\n", "b\n,reads,reads\n"),
        "," + CLEAN.replace("\n", "\n,"),
        '"a","b"\n"TP53",1,2\n"NA",3,4\n"001",5,6\n',
        ",a,b\nTP53,1,2\nNA,3,4\n001,5,6\n",
        "gene,ENTREZID,a,length,b,TOTAL\nTP53,7,1,9,2,3\nNA,,3,9,4,7\n001,8,5,9,6,11\n",
        'gene,family,a,b,Description\nTP53,x,1,2,\nNA,,3,4,"p, q"\n001,y,5,6,r\n',
    ],
)
def test_reads_as_the_clean_file_does(read, text):
    frame = read(text)
    assert frame.index.tolist() == ["a", "b"]
    assert frame.columns.tolist() == ["TP53", "NA", "001"]
    assert frame.to_numpy().tolist() == VALUES
    assert frame.to_numpy().dtype == np.int64
    assert np.shares_memory(frame.to_numpy(), frame.to_numpy())


def test_semicolons_in_names_are_not_separators(read):
    assert read("gene,a;b\nx;y,7\n").to_dict() == {"x;y": {"a;b": 7}}


def test_samples_in_rows(read):
    frame = read("sample,group,g1,g2\n001,x,1,2\n1e5,y,3,4\nLength,,9,9\n", features_in_rows=False)
    assert frame.to_dict("index") == {"001": {"g1": 1, "g2": 2}, "1e5": {"g1": 3, "g2": 4}}


@pytest.mark.parametrize("chromosome", ["chr17", "17", "NC_000017.11"])
@pytest.mark.parametrize("header", ["", "Depths\n", "#CHROM\tPOS\ta\tb\n", "chr\tpos\ta\tb\n"])
def test_depth_tables(read, chromosome, header):
    frame = read(
        header + "".join(f"{chromosome}\t{7 + i}\t{2 * i + 1}\t{2 * i + 2}\n" for i in range(3))
    )
    assert frame.index.tolist() == (["a", "b"] if "\t" in header else ["sample1", "sample2"])
    assert frame.columns.tolist() == [f"{chromosome}:{position}" for position in (7, 8, 9)]
    assert frame.to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("id;a;b\nx;1,5;1,234\n", [1.5, 1.234]),
        ("id;a;b\nx;1.5;1.234\n", [1.5, 1.234]),
        ("id;a;b\nx;1.234,5;2.000\n", [1234.5, 2000]),
        ("id\ta\tb\nx\t1,234,567\t1,234\n", [1234567, 1234]),
    ],
)
def test_other_cells_settle_a_decimal_mark(read, text, values):
    assert read(text)["x"].tolist() == values


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (CLEAN + "\nx,oops,8\n", r"line 6, column 2 \('a'\): 'oops'"),
        (CLEAN + "x,oops,8\n", "line 5, column 2.*'oops'"),
        (CLEAN + "x,7,inf\n", "line 5, column 3.*'inf'"),
        (CLEAN + "x,7\n", "line 5, column 3.*too short"),
        (CLEAN + "x,7,8,9\n", "line 5, column 4.*too long"),
        (CLEAN + ",7,8\n", "line 5, column 1.*name is missing"),
        (CLEAN + '"x,7,8\ny",1,2\n', "line 5 has a quote that is not closed until line 6"),
        (CLEAN + '"x\ny",7,8\nz,oops,2\n', "line 7, column 2"),
        (CLEAN + "#x,7,8\n", "line 5.*comment or data"),
        ("gene,a,b\nx,1,2,3\ny,1,2\n", "line 2, column 4.*too long"),
        ("gene,a,b\nx,1,2,3\ny,1,2,3\n", "line 1 has 3 cells, but line 2 has 4"),
        ("a,b\nx,oops,2\ny,1,2\n", "line 2, column 2.*'oops'"),
        ("1\t7\toops\t2\n1\t8\t1\t2\n", "line 1, column 3.*'oops'"),
        ("#REF!\t7\t1\n1\t8\t1\n1\t9\t1\n", "line 1.*comment or data"),
        ("gene,a,a\nx,1,2\n", "line 1, column 3.*'a' is repeated"),
        ("gene,,a\nx,1,2\n", "line 1, column 2 has no name"),
        ("gene\ta\tb\nx\t1,234\t2\n", "line 2, column 2.*'1,234'.*thousands"),
        ("gene;a;b\nx;1.234;2\n", "line 2, column 2.*'1.234'.*thousands"),
        ("gene;a;b\nx;1.5;2,5\n", "line 2, column 3.*'2,5'"),
        ("x,1,2\ny,3,4\n", "line 1.*header or data"),
        ("a,b,c\n1,2,3\n4,5,6\n", "line 2, column 1.*name or data"),
        ("k,n,a\n1,7,3\n1,8,3\n1,9,3\n", "could be a name or data"),
        ("gene,a,b\n", "no rows of data"),
        ("", "empty"),
        ("a\0b", "binary"),
    ],
)
def test_faults_are_reported_with_their_place(read, text, complaint):
    with pytest.raises(ValueError, match=f"t.txt: .*{complaint}"):
        read(text)


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("gap", ["", " ", "NA", "NaN", "n/a", "#N/A", "Null", '""'])
def test_a_blank_or_na_cell_is_a_missing_value(read, gap, separator):
    text = f"code,a,b\nx,{gap},{gap}\ny,1,{gap}\nz,{gap},4\nw,5,6\n".replace(",", separator)
    np.testing.assert_array_equal(read(text), [[np.nan, 1, np.nan, 5], [np.nan, np.nan, 4, 6]])


def test_rs_short_header_is_found_above_a_row_with_a_gap(read):
    frame = read("a,b\nx,1,\ny,3,4\nz,5,6\nno_feature,1,1\n")
    assert frame.fillna(0).to_dict("index") == {
        "a": {"x": 1, "y": 3, "z": 5},
        "b": {"x": 0, "y": 4, "z": 6},
    }


@pytest.mark.parametrize(
    ("separator", "first", "second"),
    [
        *((mark, '"heat shock', '"kinase') for mark in "\t,;"),
        *((mark, '5" long', '3" long') for mark in "\t,;"),
        ("\t", '"heat shock', 'kinase"'),
        ("\t", '"', '"'),
        ("\t", '"heat" shock', '"kinase"'),
    ],
)
@pytest.mark.parametrize("rows", [(0, 1), (3, 38)])
def test_stray_quotes_swallow_no_rows(read, separator, first, second, rows):
    notes = dict(zip(rows, (first, second), strict=True))
    lines = [f"g{i},{notes.get(i, 'note')},{i},{3 * i}\n" for i in range(40)]
    frame = read(("gene,description,a,b\n" + "".join(lines)).replace(",", separator))
    assert frame.to_dict("list") == {f"g{i}": [i, 3 * i] for i in range(40)}


@pytest.mark.parametrize(("row", "size"), [(0, 2**17), (1, 2**17), (39, 2**17), (20, 2**22)])
def test_a_very_long_cell_reads_in_any_row(read, row, size):
    starts = ["7;" * (size // 2) + "7" if i == row else "7" for i in range(40)]
    lines = [f"g{i}\t1\t{start}\t9\t+\t3\t{i}\t1\n" for i, start in enumerate(starts)]
    frame = read("# Program\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ta\tb\n" + "".join(lines))
    assert frame.loc["a"].tolist() == list(range(40))


@pytest.mark.parametrize("cell", ["oops", "True"])
def test_a_bad_cell_far_down(read, cell):
    text = "gene,a,b\n" + "".join(f"g{i:0100},{i},1\n" for i in range(25_000))  # over one block
    assert read(text + "x,0.5,1\n").loc["a"].tolist() == [*range(25_000), 0.5]
    with pytest.raises(ValueError, match=f"line 25002, column 2.*{cell}"):
        read(text + f"x,{cell},1\n")


def test_gzip_whole_and_truncated(tmp_path):
    path, packed = tmp_path / "t.csv.gz", gzip.compress(CLEAN.encode())
    path.write_bytes(packed)
    assert read_matrix(path).to_numpy().tolist() == VALUES
    path.write_bytes(packed[:-12])
    with pytest.raises(ValueError, match=r"t\.csv\.gz: .*truncated"):
        read_matrix(path)


NAMES = st.lists(
    st.sampled_from(
        ["001", "NA", "1e5", "7", "a b", "a,b", "a;b", 'a"b', "é", "x#1", "nan", "a\nb"]
    ),
    min_size=1,
    max_size=5,
    unique=True,
)


@given(NAMES, NAMES, st.sampled_from("\t,;"), st.sampled_from([1, 0.25]), st.integers(0, 99))
def test_round_trip(tmp_path_factory, samples, features, separator, unit, seed):
    values = np.random.default_rng(seed).integers(-9, 10**6, (len(samples), len(features))) * unit
    frame = pd.DataFrame(values, index=samples, columns=features)
    path = tmp_path_factory.getbasetemp() / "round_trip.txt"
    frame.T.to_csv(path, sep=separator, index_label="gene")
    pd.testing.assert_frame_equal(read_matrix(path), frame, check_exact=True)
