import pytest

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
    frame = read_matrix(tmp_path / "t.tsv")
    assert frame.to_dict("list") == {"A": [1, 2, 4], "B": [3, 5, 1], "C": [7, 1, 9]}
    assert frame.attrs["dropped_columns"] == dropped
