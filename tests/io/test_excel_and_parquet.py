from datetime import date

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from spikefast.io import find_matrices, read_matrix, read_samples

COUNTS = [["gene", "a", "b"], ["001", 1, 2], ["NA", 3, 4], ['x\t"y"', 5, 6]]
RIGHT = pd.DataFrame([[1, 3, 5], [2, 4, 6]], ["a", "b"], ["001", "NA", 'x\t"y"'])
SAMPLES = [["sample", "day", "rin"], ["a", date(2024, 3, 1), 1.357], ["b", date(2024, 3, 2), 8]]


@pytest.fixture
def save(tmp_path):
    def save(**sheets):
        book = Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize(
    "rows", [COUNTS, [["Counts"], [], *COUNTS], [[], *([None, *row] for row in COUNTS)]]
)
def test_a_workbook_reads_as_text_does(save, rows):
    path = save(counts=rows)
    assert read_matrix(path).equals(RIGHT)
    assert find_matrices(path.parent) == [path]


def test_several_sheets_of_data_need_the_keyword(save):
    path = save(counts=COUNTS, samples=SAMPLES)
    for read in read_matrix, read_samples:
        with pytest.raises(ValueError, match=r"\['counts', 'samples'\].*sheet="):
            read(path)
    assert read_matrix(path, sheet="counts").equals(RIGHT)
    assert read_samples(path, sheet="samples").to_dict("list") == {
        "day": ["2024-03-01", "2024-03-02"],
        "rin": [1.357, 8],
    }
    with pytest.raises(ValueError, match="no sheet 'tpm'"):
        read_matrix(path, sheet="tpm")


def test_a_sheet_of_notes_is_passed_over_with_a_warning(save):
    with pytest.warns(UserWarning, match="left out the sheets about"):
        assert read_matrix(save(about=[["Counted"], ["in May"]], counts=COUNTS)).equals(RIGHT)


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_number_in_a_workbook_is_never_read_as_thousands(save, decimal):
    path = save(counts=[["gene", "a", "b"], ["x", 1.357, 20], ["y", None, 5]])
    np.testing.assert_array_equal(read_matrix(path, decimal=decimal), [[1.357, np.nan], [20, 5]])
    assert list(read_samples(save(s=SAMPLES), decimal=decimal).rin) == [1.357, 8]


@pytest.mark.parametrize("name", [date(2024, 3, 1), "1-Mar", "Sep-02", "3/1/2024"])
def test_genes_that_became_dates_are_reported(save, name):
    with pytest.warns(UserWarning, match=f"some names are dates.*: {name}$"):
        assert read_matrix(save(counts=[*COUNTS, [name, 7, 8], ["SEPT2", 1, 1]])).shape == (2, 5)


def test_text_under_the_name_of_a_workbook(tmp_path):
    RIGHT.T.to_csv(tmp_path / "counts.xls", sep="\t")
    assert read_matrix(tmp_path / "counts.xls").equals(RIGHT)


@pytest.mark.parametrize(
    "table",
    [RIGHT.T, RIGHT.T.reset_index(names="gene"), RIGHT.rename_axis("sample")],
    ids=["index", "column", "samples in rows"],
)
def test_parquet_reads_as_text_does(table, tmp_path):
    table.to_parquet(tmp_path / "t.parquet")
    assert read_matrix(tmp_path / "t.parquet").equals(RIGHT)


def test_parquet_keeps_every_digit_and_gap(tmp_path):
    table = pd.DataFrame({"1": [0.1 + 0.2, np.nan], "2": [1e-300, 1.357]}, ["x", "y"])
    table.to_parquet(tmp_path / "t.parquet")
    assert read_matrix(tmp_path / "t.parquet").equals(table.T)
    samples = pd.DataFrame({"group": pd.Categorical(["dry", "wet"]), "rin": [7.5, 8]}, ["a", "b"])
    samples.to_parquet(tmp_path / "s.parquet")
    assert read_samples(tmp_path / "s.parquet").to_dict() == samples.to_dict()


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(b"PK\x03\x04\0")
    with pytest.raises(ValueError, match=f"{name}: not a complete"):
        read_matrix(tmp_path / name)
