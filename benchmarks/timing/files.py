"""Rows on reading tables: CSV files of 200 MB beside pandas, and each format beside its library's reader."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import rdata

from knockoff_plugins.cli.data import add_data_arguments, load_data

from .clock import Row, Timing, seconds

MEGABYTES = 200
rng = np.random.default_rng(0)


def measurements(rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns)).round(4)).add_prefix("x")


def clinical(rows, columns):
    frame = measurements(rows, columns).mask(rng.random((rows, columns)) < 0.05)
    return frame.assign(
        **{f"x{j}": rng.choice(["north", "south", "east"], rows) for j in range(1, columns, 5)}
    )


def genotypes(rows, columns):
    return pd.DataFrame(rng.binomial(2, 0.3, (rows, columns))).add_prefix("x")


def alleles(rows, columns):
    return pd.DataFrame(rng.choice(["AA", "AG", "GG"], (rows, columns))).add_prefix("x")


# Each file is a block of rows, repeated to the size asked for.
CSV_FILES = {
    "100 columns of numbers": (measurements, 2000, 100, {}),
    "20,000 columns of numbers": (measurements, 20, 20_000, {}),
    "labels and missing cells": (clinical, 2000, 100, {}),
    "genotypes": (genotypes, 500, 1000, {}),
    "5,000 columns of labels": (alleles, 100, 5000, {}),
    "decimal commas": (measurements, 2000, 100, {"sep": ";", "decimal": ","}),
}


def _by_readstat(write):
    return lambda frame, path: write(frame, str(path))


# How each format is written, its library's own reader, and the rows of a large file.
FORMATS = {
    ".csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv, 100_000),
    ".csv.gz": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv, 50_000),
    ".xlsx": (lambda frame, path: frame.to_excel(path, index=False), pd.read_excel, 10_000),
    ".parquet": (pd.DataFrame.to_parquet, pd.read_parquet, 100_000),
    ".dta": (lambda frame, path: frame.to_stata(path, write_index=False), pd.read_stata, 100_000),
    ".sav": (_by_readstat(pyreadstat.write_sav), pyreadstat.read_sav, 50_000),
    ".xpt": (_by_readstat(pyreadstat.write_xport), pyreadstat.read_xport, 50_000),
    ".rds": (lambda frame, path: rdata.write_rds(path, frame), rdata.read_rds, 20_000),
}


def _beside(peer, read, path, goal=None):
    parser = argparse.ArgumentParser()
    add_data_arguments(parser)
    ours = seconds(load_data, parser.parse_args([str(path), "--target", "x0"]))
    return Timing(ours, peer, seconds(read, path), goal=goal)


def csv_file(name, megabytes):
    make, rows, columns, form = CSV_FILES[name]
    header, _, block = make(rows, columns).to_csv(index=False, na_rep="NA", **form).partition("\n")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_text(f"{header}\n{block * max(round(megabytes * 1e6 / len(block)), 1)}")
        return _beside("pandas", partial(pd.read_csv, **form), path, goal=1 / 1.5)


def other_format(ending, rows):
    write, read, _ = FORMATS[ending]
    frame = clinical(rows, 40)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table{ending}")
        write(frame.astype(dict.fromkeys(frame.columns[1::5], object)), path)
        return _beside(read.__name__, read, path)


def rows(scale):
    return [
        *(Row("files", f"CSV, {name}", partial(csv_file, name, MEGABYTES * scale)) for name in CSV_FILES),
        *(
            Row("files", f"{ending}, {count:,} × 40", partial(other_format, ending, count))
            for ending, (*_, large) in FORMATS.items()
            for count in (200, max(round(large * scale), 300))
        ),
    ]
