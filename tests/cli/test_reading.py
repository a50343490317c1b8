"""A file gives the clean table, or a message with the flag that does."""

import argparse
import bz2
import gzip
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knockoff_plugins as kp
from knockoff_plugins.cli.data import add_data_arguments, load_data

CLEAN = """y,dose,site,income
1.5,0.25,north,52000.5
2.25,-1.125,None,1200
0.75,,Zürich,31000
3.5,0.5,south,87000.25
1.25,1.75,,4500
"""
TABLE = pd.DataFrame(
    {
        "y": [1.5, 2.25, 0.75, 3.5, 1.25],
        "dose": [0.25, -1.125, np.nan, 0.5, 1.75],
        "site": ["north", "None", "Zürich", "south", None],
        "income": [52000.5, 1200, 31000, 87000.25, 4500],
    }
)
LINES = CLEAN.splitlines(keepends=True)
SEMICOLONS = CLEAN.replace(",", ";")


def load(path, *flags):
    parser = argparse.ArgumentParser()
    add_data_arguments(parser)
    return load_data(parser.parse_args([str(path), *flags]))


def assert_clean(path, *flags):
    X, y = load(path, "--target", "y", *flags)
    pd.testing.assert_frame_equal(pd.concat([y, X], axis=1), TABLE)


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n") + ",,,\n",
    "padded cells": CLEAN.replace(",", " ,  "),
    "padded quotes": CLEAN.replace(",north", ', "north"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "point for missing": CLEAN.replace("0.75,,", "0.75,.,"),
    "typographic minus": CLEAN.replace("-", "−").replace("0.5,", "+5e-1,"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
@pytest.mark.filterwarnings("error")
def test_forms_that_need_no_flag(write, text):
    assert_clean(write(text))


@pytest.mark.parametrize(("ending", "codec"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files(write, ending, codec):
    packed = codec.compress(CLEAN.replace(",", "\t").encode())
    assert_clean(write(packed, f"data.tsv.{ending}"))
    with pytest.raises(kp.InputError, match="cut short"):
        load(write(packed[:-20], f"cut.tsv.{ending}"), "-t", "y")


@pytest.mark.parametrize("corner", ['"",', "", "Unnamed: 0,"])
def test_row_names_are_left_out(write, corner):
    text = corner + LINES[0] + "".join(f'"{row}",{line}' for row, line in enumerate(LINES[1:], 1))
    with pytest.warns(kp.KnockoffWarning, match="row names"):
        assert_clean(write(text))


FIXED_BY_A_FLAG = {
    "title": ("Trial 7\n\n" + CLEAN, ["--skip-lines", "1-2"]),
    "padded title": ("Trial 7,,,\n" + CLEAN, ["--skip-lines", "1"]),
    "two header rows": ("out,in,in,in\n" + CLEAN, ["--skip-lines", "1"]),
    "units": (LINES[0] + "kg,mg,,EUR\n" + "".join(LINES[1:]), ["--skip-lines", "2"]),
    "header again": (CLEAN + LINES[0], ["--skip-lines", "7"]),
    "labelled total": (CLEAN + "9,1,Total,5\n", ["--skip-lines", "7"]),
    "unlabelled total": (CLEAN + "9.25,1.375,,175700.75\n", ["--skip-lines", "7"]),
    "short row": (CLEAN + "1,2\n", ["--skip-lines", "7"]),
    "long row": (CLEAN + "1,2,north,3,000\n", ["--skip-lines", "7"]),
    "thousands": (CLEAN.replace("52000.5", '"52,000.5"'), ["--thousands", ","]),
    "thousands points": (SEMICOLONS.replace(".", ",").replace("1200", "1.200"), ["--thousands", "."]),
    "thousands spaces": (CLEAN.replace("52000", "52\u00a0000"), ["--thousands", "space"]),
    "decimal commas with tabs": (CLEAN.replace(",", "\t").replace(".", ","), ["--decimal", ","]),
    "own missing mark": (CLEAN.replace("0.75,,", "0.75,n.d.,"), ["--missing=n.d."]),
    "Windows text": (CLEAN.encode("cp1252"), ["--encoding", "cp1252"]),
    "UTF-16": (CLEAN.encode("utf-16"), ["--encoding", "utf-16"]),
    "spaces": (CLEAN.replace(",,", ",NA,").replace(",", " "), ["--separator", "space"]),
}


@pytest.mark.parametrize(("content", "flags"), FIXED_BY_A_FLAG.values(), ids=FIXED_BY_A_FLAG)
def test_the_message_names_the_flag_that_works(write, content, flags):
    with pytest.raises(kp.InputError) as caught:
        load(write(content), "-t", "y")
    assert all(word in str(caught.value) for word in flags if word != "space")
    assert_clean(write(content), *flags)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (LINES[0], "no rows"),
        ("y,a,a\n1,2,3\n", "repeats the column name 'a'"),
        ("y,,b\n1,2,3\n", "Column 2 has values, but no name"),
        ("1.5,0.2,3\n2,3,4\n", "--no-header"),
        ('y,a\n1,"x\n2,z\n3,z\n', "Line 2 .* quotation mark"),
        ("y;a\n1;1.234\n2;15.000\n", "decimals or thousands"),
        ("y;a\n1,5;2.5\n2,5;3,5\n", "Line 2, column 'a': '2.5'"),
        ('y,a\n1,"1,234"\n2,"5,678"\n', '--decimal "," or --decimal "." --thousands ","'),
        ("y;a\n" + "".join(f"1;{k},5\n2;low\n3;low\n" for k in range(11)), "Line 3, column 'a': 'low'"),
        ("y,a\n1,12%\n2,15%\n", "'12%' cannot be read as a number"),
        ("y,a\n1,3\n\n2,<0.1\n", "Line 4, column 'a'"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(write, text, cause):
    with pytest.raises(kp.InputError, match=cause):
        load(write(text), "-t", "y")


def test_missing_marks(write):
    path = write("y,a,region\n1,-999.0,EU\n2,3,NA\n")
    with pytest.warns(kp.KnockoffWarning, match="--not-missing NA"):
        assert load(path, "-t", "y", "--missing", "-999")[0].isna().sum().tolist() == [1, 1]
    assert load(path, "-t", "y", "--not-missing", "NA")[0]["region"].tolist() == ["EU", "NA"]


def test_labels_that_look_alike_are_pointed_out(write):
    with pytest.warns(kp.KnockoffWarning, match="'north' and 'North'"):
        load(write(CLEAN.replace("south", "North")), "-t", "y")


def test_choosing_columns(write):
    path = write('t,dead,g_1,g_2,"a,b",zip,bad\n1,TRUE,1,2,3,01,1\n2,FALSE,2,1,4,02,?\n3,TRUE,0,0,0,01,3\n')
    survival = ["--time", "T", "--event", "dead"]
    X, y = load(path, *survival, "--ignore", "bad,g_2", "a,b", "--categorical", "zip")
    assert y.to_numpy().tolist() == [[1, 1], [2, 0], [3, 1]]
    assert list(X) == ["g_1", "zip"]
    assert list(X["zip"].cat.categories) == ["01", "02"]
    assert list(load(path, *survival, "--features", "g_*")[0]) == ["g_1", "g_2"]
    with pytest.raises(kp.InputError, match=r"--ignore column 'badd'\. Did you mean 'bad'"):
        load(path, *survival, "--ignore", "badd")
    with pytest.raises(kp.InputError, match="--event COLUMN"):
        load(path, "--time", "t")


def test_a_file_without_a_header(write):
    X, y = load(write("1.5,2\n2.5,3\n"), "--no-header", "-t", "V2")
    assert (X["V1"].tolist(), y.tolist()) == ([1.5, 2.5], [2, 3])


def test_parquet(tmp_path, write):
    TABLE.fillna({"dose": -9}).set_axis(list("abcde")).to_parquet(tmp_path / "data.parquet")
    assert_clean(tmp_path / "data.parquet", "--missing", "-9")
    with pytest.raises(kp.InputError, match="only --missing"):
        load(tmp_path / "data.parquet", "-t", "y", "--skip-lines", "1")
    with pytest.raises(kp.InputError, match="as Parquet"):
        load(write(CLEAN, "text.parquet"), "-t", "y")


def test_workbooks(tmp_path, write):
    path = tmp_path / "data.xlsx"
    TABLE.to_excel(path, sheet_name="data", index=False, startrow=1, startcol=1)
    book = openpyxl.load_workbook(path)
    book.create_sheet("notes", 0).append(["Collected in May"])
    book.save(path)
    assert_clean(path)
    book.copy_worksheet(book["data"])
    book.save(path)
    with pytest.raises(kp.InputError, match=r"several sheets.*--sheet"):
        load(path, "-t", "y")
    assert_clean(path, "--sheet", "data")
    with pytest.raises(kp.InputError, match="as an xlsx workbook"):
        load(write(CLEAN, "text.xlsx"), "-t", "y")


def test_rows_keep_their_order_across_batches(write, monkeypatch):
    monkeypatch.setattr("knockoff_plugins.cli.readers.grid.BATCH_CELLS", 7)
    assert_clean(write(CLEAN))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.floats(allow_infinity=False), min_size=1, max_size=6), st.sampled_from([",.", ";,", "\t."])
)
def test_numbers_survive_exactly(tmp_path_factory, values, marks):
    path = tmp_path_factory.mktemp("numbers") / "data.csv"
    pd.DataFrame({"y": 0.5, "x": values}).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    np.testing.assert_array_equal(load(path, "-t", "y")[0]["x"], values)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.text('1.,;"a -\t\0', max_size=3), max_size=4), max_size=5))
@pytest.mark.filterwarnings("ignore")
def test_any_text_gives_a_table_or_an_input_error(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "odd.csv"
    path.write_text("\n".join(map(",".join, [["y", "x"], *rows])))
    try:
        X, y = load(path, "-t", "y")
    except kp.InputError as error:
        assert str(path) in str(error)  # noqa: PT017
    else:
        assert 0 < len(X) == len(y) <= len(rows)


def test_lines_longer_than_the_csv_modules_limit_on_a_cell(write):
    names = [f"{'gene' * 100}{j}" for j in range(400)]
    X, _ = load(write(",".join(["y", *names]) + "\n" + "1," * 400 + "1\n"), "-t", "y")
    assert list(X) == names
