"""An error's remedies as flags, and the one command that applies them all."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping

from ..errors import InputError, KnockoffError, Remedy

# Flags that are not their keyword with hyphens.
FLAGS = {"event": "event-value", "rng": "seed", "n_jobs": "jobs"} | {
    f"{role}_options": f"{role}-option" for role in ("rule", "sampler", "statistic")
}
# Stands where only the user knows the value.
BLANK = "VALUE"
# A fault can hide another, as an encoding hides a stray word. Each round reads the file again.
ROUNDS = 4


def flags_of(remedies: Iterable[Remedy]) -> list[str]:
    """The words that apply these remedies, each once."""
    flags = dict.fromkeys(flag for remedy in remedies for flag in _flags(remedy.keyword, remedy.value))
    return [word for flag in flags for word in flag]


def _flags(keyword: str, value: object) -> Iterator[tuple[str, ...]]:
    flag = f"--{FLAGS.get(keyword, keyword.replace('_', '-'))}"
    if value is False:
        yield ("--independent" if keyword == "clusters" else f"--no-{flag[2:]}",)
    elif value is True:
        yield (flag,)
    elif keyword == "kfwer" and isinstance(value, tuple):
        yield (flag, *map(str, value))
    else:
        yield from ((f"{flag}={text}",) if text.startswith("-") else (flag, text) for text in _texts(value))


def _texts(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, each in value.items() for text in _texts(each)]
    if isinstance(value, list | tuple):
        return [text for each in value for text in _texts(each)]
    return [BLANK if value is None else str(value)]


def with_flags(argv: list[str], flags: list[str]) -> list[str]:
    """A command's words with more flags, which must stand before any --."""
    end = argv.index("--") if "--" in argv else len(argv)
    return [*argv[:end], *flags, *argv[end:]]


def advice(argv: list[str], error: KnockoffError) -> str:
    """The command that mends what flags can, ready to paste. Empty if they can mend nothing."""
    if not (flags := flags_of(error.remedies)):
        return ""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    fill = f", with your own {BLANK}" if _has_blank(flags) else ""
    return f"This command mends what flags can{fill}:\n  {join(['knockoffs', *with_flags(argv, flags)])}"


def _has_blank(flags: list[str]) -> bool:
    return any(word.rpartition("=")[2] == BLANK for word in flags)


def with_later_faults(error: InputError, argv: list[str], check: Callable[[list[str]], object]) -> InputError:
    """`error` and the faults that `check` finds once its remedies are applied, all in one message."""
    lines, remedies, latest = str(error).splitlines(), list(error.remedies), error
    for _ in range(ROUNDS):
        known = [remedy for remedy in remedies if not _has_blank(flags_of([remedy]))]
        if not any(remedy in known for remedy in latest.remedies):
            break
        try:
            check(with_flags(argv, flags_of(known)))
            break
        except InputError as later:
            lines += str(later).splitlines()
            # A remedy that is asked for again did not help, as --ignore cannot for the response.
            failed = [remedy for remedy in later.remedies if remedy in known]
            remedies = [remedy for remedy in [*remedies, *later.remedies] if remedy not in failed]
            latest = later
    return InputError("\n".join(dict.fromkeys(lines)), *remedies)
