"""The columns that a flag's words stand for."""

from __future__ import annotations

import argparse
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..errors import InputError, unknown_name

# The flags whose columns X must hold, though they are no features.
BESIDE = ("covariates", "clusters", "weights", "exposure")


def columns_of(args: argparse.Namespace, flag: str, names: list[str]) -> list[str]:
    """The columns that a flag names, if the command has that flag."""
    asked = getattr(args, flag, None) or []
    return (
        [find_column(f"--{flag}", asked, names)]
        if isinstance(asked, str)
        else match_columns(f"--{flag}", asked, names)
    )


def match_columns(flag: str, asked: Iterable[str], names: list[str]) -> list[str]:
    """The columns that a flag's names, patterns and comma-separated lists stand for."""
    found = []
    for text in asked:
        if text not in names and "," in text:
            found += match_columns(flag, filter(None, map(str.strip, text.split(","))), names)
        elif text not in names and (matches := [name for name in names if fnmatchcase(name, text)]):
            found += matches
        else:
            found.append(find_column(flag, text, names))
    return list(dict.fromkeys(found))


def lookalikes(text: str, names: Iterable[str]) -> list[str]:
    """The name itself, or else those that differ from it only in letter case."""
    folded = unicodedata.normalize("NFC", text.strip()).casefold()
    alike = [name for name in names if name == text or name.casefold() == folded]
    return [text] if text in alike else alike


def find_column(flag: str, text: str, names: list[str]) -> str:
    """The column of this name, in any letter case if that leaves no doubt."""
    if len(alike := lookalikes(text, names)) == 1:
        return alike[0]
    hint = " If the file has more columns, name its --separator." if len(names) == 1 else ""
    if 2 * sum(name.lstrip("-").replace(".", "").isdigit() for name in names) > len(names):
        hint = " If the file has no names, add --no-header, which calls the columns V1, V2, ..."
    raise InputError(f"{unknown_name(f'{flag} column', text, names)}{hint}")
