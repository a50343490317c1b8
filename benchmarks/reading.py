"""How long a CSV file of about 200 MB takes to load, beside pandas.

python benchmarks/reading.py [MEGABYTES]
"""

import argparse
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from knockoff_plugins.cli.data import add_data_arguments, load_data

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


# Each file is a block of rows, repeated to the size asked for.
FILES = {
    "100 columns of numbers": (measurements, 2000, 100, {}),
    "20,000 columns of numbers": (measurements, 20, 20_000, {}),
    "labels and missing cells": (clinical, 2000, 100, {}),
    "genotypes": (genotypes, 500, 1000, {}),
    "decimal commas": (measurements, 2000, 100, {"sep": ";", "decimal": ","}),
}


def seconds(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=2))


def main(megabytes=200):
    parser = argparse.ArgumentParser()
    add_data_arguments(parser)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        args = parser.parse_args([str(path), "--target", "x0"])
        measurements(30, 3).to_csv(path, index=False)
        load_data(args)
        for name, (make, rows, columns, form) in FILES.items():
            header, _, block = make(rows, columns).to_csv(index=False, na_rep="NA", **form).partition("\n")
            path.write_text(f"{header}\n{block * max(round(megabytes * 1e6 / len(block)), 1)}")
            theirs, ours = seconds(partial(pd.read_csv, path, **form)), seconds(partial(load_data, args))
            print(f"{name:<28}{ours:6.2f} s of CPU, pandas {theirs:6.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
