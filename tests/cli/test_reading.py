"""A file gives the clean table, or a message with the flag that does."""

import argparse
import bz2
import gzip
import lzma
import shlex

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knockoff_plugins as kp
from knockoff_plugins.cli.data import add_data_arguments, load_data, read_frame
from knockoff_plugins.cli.remedies import flags_of

pytestmark = pytest.mark.filterwarnings("ignore::knockoff_plugins.KnockoffWarning")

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
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n") + ",,,\n",
    "padded cells": CLEAN.replace(",", " ,  "),
    "padded quotes": CLEAN.replace(",north", ', "north"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "typographic minus": CLEAN.replace("-", "−").replace("0.5,", "+5e-1,"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "UTF-16": CLEAN.encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
@pytest.mark.filterwarnings("error")
def test_forms_that_need_no_flag(write, text):
    assert_clean(write(text))


NOTED = {
    "title": ("Trial 7, by site\n\n" + CLEAN, r"line\(s\) 1\."),
    "padded title": ("Trial 7,,,\nMade:,May,,\n" + CLEAN, r"line\(s\) 1, 2\."),
    "comments": ("#a,b,c,d\n#1,1,1,1\n" + CLEAN, r"line\(s\) 1, 2\."),
    "declared separator": ("sep=:\n" + CLEAN.replace(",", ":"), r"line\(s\) 1\."),
    "two header rows": ("out,in,in,in\n" + CLEAN, r"line\(s\) 1\."),
    "units": (LINES[0] + "kg,mg,,EUR\n" + "".join(LINES[1:]), r"line\(s\) 2\."),
    "header again": ("".join([*LINES[:3], LINES[0], *LINES[3:]]), r"line\(s\) 4\."),
    "total and footnote": (CLEAN + "Total,1,,5\n\nSource: the ward\n", r"line\(s\) 7, 9\."),
    "stray cell": (CLEAN.replace("\n", ",\n").replace("1200,", "1200,check"), r"cell\(s\) E3\."),
    "decimal commas": (SEMICOLONS.replace(".", ","), "decimal marks"),
    "decimal commas with tabs": (CLEAN.replace(",", "\t").replace(".", ","), "decimal marks"),
    "thousands": (CLEAN.replace("52000.5", '"52,000.5"'), "thousands"),
    "thousands points": (SEMICOLONS.replace(".", ",").replace("1200", "1.200"), "thousands"),
    "thousands spaces": (CLEAN.replace("52000", "52\u00a0000"), "thousands"),
    "point for missing": (CLEAN.replace("0.75,,", "0.75,.,"), "'.' was read as a missing cell"),
    "spreadsheet error": (CLEAN.replace("0.75,,", "0.75,#DIV/0!,"), "'#DIV/0!' was read as a missing cell"),
    "accountants' negatives": (CLEAN.replace("-1.125", "(1.125)"), "read as negative"),
    "percent": (LINES[0] + "".join(LINES[1:]).replace("\n", "%\n"), "sign %"),
    "spaces": (CLEAN.replace(",,", ",NA,").replace(",", " "), "Spaces"),
    "aligned": (" " + CLEAN.replace(",,", ",NA,").replace(",", "   "), "Spaces"),
}


@pytest.mark.parametrize(("text", "note"), NOTED.values(), ids=NOTED)
def test_forms_with_one_reading_are_read_with_a_note(write, text, note):
    with pytest.warns(kp.KnockoffWarning, match=note):
        assert_clean(write(text))


def test_aligned_columns_may_hold_single_spaces(write):
    frame = read_frame(write(" y   school\n1.5   < 12 years\n  2   college\n  3   college\n"))
    assert frame["school"].tolist() == ["< 12 years", "college", "college"]


def test_grades_and_ranges_are_labels(write):
    with pytest.warns(kp.KnockoffWarning, match="read as labels: column 'stain', 'age'"):
        frame = read_frame(write("stain,age,dose\n" + "0,<40,5%\n2+,40-60,10%\n3+,>60,5%\n" * 4))
    assert frame.iloc[1].tolist() == ["2+", "40-60", 10]


def test_a_long_preamble_does_not_set_the_width(write):
    assert read_frame(write('!Series\t"x"\n' * 50 + CLEAN.replace(",", "\t") + "!end\n")).shape == TABLE.shape


def test_a_header_may_start_with_a_hash(write):
    assert list(read_frame(write("# by PLINK\n#IID\ty\ta\n" + "s\t1.5\t2\n" * 3))) == ["#IID", "y", "a"]


def test_a_first_row_of_rare_labels_is_still_data(write):
    assert len(read_frame(write("a,b,c\nodd,rare,n.a.\n" + "x,y,1\n" * 5))) == 6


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
    "unlabelled total": (CLEAN + "9.25,1.375,,175700.75\n", "--skip-lines 7"),
    "short row": (CLEAN + "1,2\n", "--skip-lines 7"),
    "long row": (CLEAN + "1,2,north,3,000\n", "--skip-lines 7"),
    "own missing mark": (CLEAN.replace("0.75,,", "0.75,n.d.,"), "--missing dose=n.d."),
    "Windows text": (CLEAN.encode("cp1252"), "--encoding cp1252"),
    "repeated name": (CLEAN.replace("\n", ",1,2\n").replace("income,1,2", "income,a,a"), "--ignore a"),
}


@pytest.mark.parametrize(("content", "flags"), FIXED_BY_A_FLAG.values(), ids=FIXED_BY_A_FLAG)
def test_the_error_carries_the_flag_that_works(write, content, flags):
    with pytest.raises(kp.InputError) as caught:
        load(write(content), "-t", "y")
    assert flags_of(caught.value.remedies) == shlex.split(flags)
    assert_clean(write(content), *shlex.split(flags))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (LINES[0], "no rows"),
        ("y,a,a\n1,2,3\n", "2 columns are named 'a'"),
        ("y,,b\n1,2,3\n", "has values, but no name"),
        ("1.5,0.2,3\n2,3,4\n", "--no-header"),
        ('y,a\n1,"x\n2,z\n3,z\n', "Line 2 .* quotation mark"),
        ("y;a\n1;1.234\n2;15.000\n", "decimals or thousands"),
        ("y;a\n1,5;2.5\n2,5;3,5\n", "Line 2, column 'a': '2.5'"),
        ('y,a\n1,"1,234"\n2,"5,678"\n', "decimals or thousands"),
        ("y;a\n" + "".join(f"1;{k},5\n2;low\n3;low\n" for k in range(11)), "Line 3, column 'a': 'low'"),
        ("y,a\n1,12%\n2,0.15\n", "'12%' cannot be read as a number"),
        ('y,a\n1.5,"1,2"\n2.5,"1,3"\n3.5,2\n', "'1,2' cannot be read as a number"),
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
    path = write('t,dead,g_1,g_2,"a,b",zip,bad\n1,TRUE,1,2,3,01,1\n2,FALSE,2,1,4,02,<1\n3,TRUE,0,0,0,01,3\n')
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
    with pytest.raises(kp.InputError, match="apply only to text"):
        load(tmp_path / "data.parquet", "-t", "y", "--skip-lines", "1")
    with pytest.raises(kp.InputError, match=r"as a \.parquet file"):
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
    with pytest.raises(kp.InputError, match="'data', 'data Copy'"):
        load(path, "-t", "y")
    assert_clean(path, "--sheet", "data")
    with pytest.raises(kp.InputError, match=r"as a \.xlsx file"):
        load(write(CLEAN, "text.xlsx"), "-t", "y")


def test_a_workbook_with_text_among_its_numbers(tmp_path):
    book = openpyxl.Workbook()
    for row in [["y", "a", "b"], [1.234, "2,5", "1 320"], ["0,5", 1.125, "#REF!"], [2, 3, 7]]:
        book.active.append(row)
    book.save(tmp_path / "data.xlsx")
    expected = [[1.234, 2.5, 1320], [0.5, 1.125, np.nan], [2, 3, 7]]
    np.testing.assert_array_equal(read_frame(tmp_path / "data.xlsx"), expected)


def test_formulae_without_saved_values_are_named(tmp_path):
    path = tmp_path / "data.xlsx"
    TABLE.assign(double=[f"=2*B{row}" for row in range(2, 7)]).to_excel(path, index=False)
    with pytest.raises(kp.InputError, match="'double' holds formulae that have no saved values"):
        load(path, "-t", "y")
    assert_clean(path, "--ignore", "double")


CODED = pd.DataFrame({"y": [0.5, 1.5, 2.5, 3.5], "sex": [2.0, 1, 2, np.nan], "scale": [1.0, 2, 3, 5]})
LABELS = {"sex": {1: "male", 2: "female"}, "scale": {1: "poor", 5: "good"}}


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels_and_missing_codes(tmp_path, ending):
    path = tmp_path / f"data.{ending}"
    if ending == "dta":
        CODED.to_stata(path, write_index=False, value_labels=LABELS)
    else:
        pytest.importorskip("pyreadstat").write_sav(
            CODED.fillna(9), path, variable_value_labels=LABELS, missing_ranges={"sex": [9]}
        )
    with pytest.warns(kp.KnockoffWarning, match=r"'scale' has labels for only some values.*'good'"):
        frame = read_frame(path)
    assert frame["sex"].cat.codes.tolist() == [1, 0, 1, -1]
    assert list(frame["sex"].cat.categories) == ["male", "female"]
    assert frame["scale"].tolist() == [1, 2, 3, 5]


def test_sas_and_r_files(tmp_path):
    pytest.importorskip("pyreadstat").write_xport(CODED - 1, tmp_path / "data.xpt")
    pd.testing.assert_frame_equal(read_frame(tmp_path / "data.xpt"), CODED - 1)
    rdata, table = pytest.importorskip("rdata"), CODED.assign(arm=pd.Categorical(list("baab")))
    rdata.write_rda(tmp_path / "data.RData", {"table": table, "other": CODED[["sex", "scale"]], "n": 4})
    X, y = load(tmp_path / "data.RData", "-t", "y")
    assert (y.tolist(), X["arm"].tolist()) == (CODED["y"].tolist(), list("baab"))


def random_table(rng):
    rows = rng.integers(8, 260)
    labels = np.array(
        ["north", "a, b", 'say "no"', "Zürich", "x; y", "two\nlines"][: rng.integers(2, 7)], object
    )
    makers = [
        lambda: rng.normal(size=rows) * 10.0 ** rng.integers(-8, 9),
        lambda: rng.normal(size=rows).round(2),
        lambda: rng.integers(0, 5000, rows).astype(float),
        lambda: rng.choice(labels, rows),
    ]
    table = pd.DataFrame({f"c {j}": makers[rng.integers(4)]() for j in range(rng.integers(2, 7))})
    return table.mask(rng.random(table.shape) < rng.choice([0, 0.1])).assign(y=makers[1]())


def write_in_some_form(table, folder, rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    if rng.random() < 0.1:
        table.to_excel(folder / "t.xlsx", index=pick(True, False), startrow=pick(0, 3), startcol=pick(0, 2))
        return folder / "t.xlsx"
    separator, decimal = pick(",.", ";.", ";,", "\t.", "\t,", "|.", " .")
    text = table.to_csv(
        sep=separator,
        decimal=decimal,
        index=pick(True, False),
        na_rep=pick("NA", "#N/A") if separator == " " else pick("", "NA", "#N/A"),
        quoting=pick(0, 1),
        lineterminator="\n",
    )
    text = pick("", "Table S1\n\n", "# made in May, by R\n") + text + pick("", "\n\n", "* estimated\n")
    path = folder / pick("t.csv", "t.txt")
    path.write_text(text, pick("utf-8", "utf-8-sig", "utf-16", "utf-32"), newline=pick("\n", "\r\n", "\r"))
    return path


def test_random_tables_in_random_forms_read_back_the_same(tmp_path):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        table = random_table(rng)
        frame = read_frame(write_in_some_form(table, tmp_path, rng), notes=[]).reset_index(drop=True)
        pd.testing.assert_frame_equal(frame, table, check_dtype=False, rtol=1e-14, atol=0, obj=f"seed {seed}")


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


def test_a_long_file_reads_alike_on_one_thread_and_on_all(write):
    header, *rows = LINES
    path = write("A title\n" + header + "".join(rows).replace("4500", "missing") * 2500)
    parser = argparse.ArgumentParser()
    add_data_arguments(parser)
    parser.add_argument("--jobs", type=int)
    for flags in ([], ["--jobs", "1"]):
        with pytest.warns(kp.KnockoffWarning, match="'missing' was read as a missing cell: column 'income'"):
            X, y = load_data(parser.parse_args([str(path), "--target", "y", *flags]))
        expected = pd.concat([TABLE.replace(4500, np.nan)] * 2500, ignore_index=True)
        pd.testing.assert_frame_equal(pd.concat([y, X], axis=1), expected)
