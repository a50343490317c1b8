"""Rewords the library's messages for the command line, where a keyword argument is a flag."""

from __future__ import annotations

import re
import shlex

KEYWORDS = "fdr|sampler|statistic|response|offset|groups|draws|copies|pfer|signals|runs|amplitude"
SETTING = re.compile(rf"""(?<![\w'"=-])({KEYWORDS})=(["']?)([\w:]+(?:\.\d+)?)\2""")
PAIR = re.compile(r"\bkfwer=\((\w+), ([\w.]+)\)")
COLUMN = re.compile(r"""^Column (['"])(.*?)\1 """)
# The flag that answers each remedy that the library words for a data frame.
REMEDIES = {
    r"(?i)leave it out": "To leave it out, add --ignore {column}.",
    r"mark them as missing": "Name the marks of missing cells with --missing, or add --ignore {column}.",
    r"infinite values": "To treat them as missing, add --missing=inf --missing=-inf.",
    r"The (sampler|statistic) .* needs the option '(\w+)'": r"Add --\1-option \2=VALUE.",
}


def with_flags(text: str) -> str:
    """`text` with ``copies=5`` as ``--copies 5``, and so on."""
    return PAIR.sub(r"--kfwer \1 \2", SETTING.sub(r"--\1 \3", text))


def for_terminal(message: str) -> str:
    """An error or a warning, with the flag that fixes it."""
    column = COLUMN.match(message)
    name = shlex.quote(column[2]) if column else "COLUMN"
    found = ((re.search(cause, message), remedy) for cause, remedy in REMEDIES.items())
    hints = [match.expand(remedy).format(column=name) for match, remedy in found if match]
    return " ".join([with_flags(message), *([] if " --" in message else hints)])
