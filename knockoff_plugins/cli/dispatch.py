"""Finds the subcommand, runs it, and turns whatever stops it into a message and an exit status."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import EntryPoint, entry_points

from .. import __version__
from ..errors import KnockoffError, KnockoffWarning, PluginError, require_choice
from .remedies import advice

GROUP = "knockoff_plugins.commands"
OWN_COMMANDS = {
    "select": "find the columns of a table that matter for a response",
    "demo": "select on a simulated table whose truth is known, and on a real one",
    "plugins": "list the rules, samplers and statistics, or the options of one",
    "calibrate": "measure FDR and power on your table with planted signals",
    "check": "test a rule, sampler or statistic against the plugin contract",
}
# What a shell reports for SIGINT and SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141
# No garbage is collected for this long, in which the libraries are imported.
START_UP_SECONDS = 2.0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the ``knockoffs`` command, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:
        _collect_less_garbage()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, category, *_: _show_warning(message, category)
            try:
                return _dispatch(words)
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more at exit, which would fail aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (KnockoffError, OSError, MemoryError) as error:
        if os.environ.get("KNOCKOFF_TRACEBACK"):
            raise
        for note in getattr(error, "__notes__", ()):
            _tell("note", note)
        mend = advice(words, error) if isinstance(error, KnockoffError) else ""
        _tell("error", f"{str(error) or 'Out of memory.'}\n{mend}".rstrip())
        return 1


def _collect_less_garbage() -> None:
    """In a process of our own. Searching the libraries' lasting objects takes a quarter of a small run."""
    gc.disable()
    timer = threading.Timer(START_UP_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)


def command_parser(name: str, usage: str, example: str) -> argparse.ArgumentParser:
    """The parser of one of our commands. Flags are not abbreviated, so a new one cannot break a script."""
    return argparse.ArgumentParser(
        prog=f"knockoffs {name}",
        usage=" ".join(filter(None, ["%(prog)s", usage, "[options]"])),
        description=f"{OWN_COMMANDS[name][0].upper()}{OWN_COMMANDS[name][1:]}.",
        epilog=f"Example: knockoffs {name} {example}",
        allow_abbrev=False,
    )


def _tell(kind: str, message: object) -> None:
    print(f"knockoffs: {kind}: {message}", file=sys.stderr)


def _show_warning(message: Warning | str, category: type[Warning]) -> None:
    """A library's own warnings speak to programmers, so they come only with the tracebacks."""
    if issubclass(category, KnockoffWarning) or os.environ.get("KNOCKOFF_TRACEBACK"):
        _tell("warning", message)


def _dispatch(argv: list[str]) -> int:
    commands = _commands()
    parser = _parser(commands)
    name = parser.parse_args(argv[:1]).command
    if name is None:
        parser.print_help()
        return 0
    try:
        require_choice("command", name, commands)
    except KnockoffError as error:
        parser.error(str(error))
    return _load(commands[name])(argv[1:])


def _commands() -> dict[str, EntryPoint]:
    """Our commands, then installed ones, which cannot replace ours."""
    commands = {name: EntryPoint(name, f"{__package__}.{name}:run", GROUP) for name in OWN_COMMANDS}
    for point in entry_points(group=GROUP):
        commands.setdefault(point.name, point)
    return commands


def _load(point: EntryPoint) -> Callable[[list[str]], int]:
    try:
        return point.load()
    except Exception as error:
        raise PluginError(
            f"The command {point.name!r} failed to import {point.value!r}: {error!r}"
        ) from error


def _parser(commands: dict[str, EntryPoint]) -> argparse.ArgumentParser:
    lines = [
        f"  {name:<11} {OWN_COMMANDS.get(name) or 'added by ' + point.module.partition('.')[0]}"
        for name, point in commands.items()
    ]
    parser = argparse.ArgumentParser(
        prog="knockoffs",
        usage="knockoffs COMMAND [options]",
        description="Find the variables that matter, with the false discovery rate under control.",
        epilog="\n".join(["commands:", *lines, "", "'knockoffs COMMAND --help' gives a command's options."]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"knockoffs {__version__}")
    return parser
