"""Rewords the library's messages for the command line, where a keyword argument is a flag."""

from __future__ import annotations

import re
import shlex

KEYWORDS = "fdr|sampler|statistic|response|offset|groups|draws|copies|pfer|signals|runs|amplitude"
SETTING = re.compile(rf"""(?<![\w'"=-])({KEYWORDS})=(["']?)([\w:]+(?:\.\d+)?)\2""")
PAIR = re.compile(r"\bkfwer=\((\w+), ([\w.]+)\)")
# The library calls the response 'y', and --ignore is no remedy for that.
LEAVE_OUT = re.compile(r"""Column (['"])(?!y\1)(.*?)\1 (?:(?!Column ).)*?[Ll]eave it out\b(?!, --)""")
# The flag that answers each other remedy that the library words for a data frame.
REMEDIES = {
    r"mark them as missing": "--missing names the marks of missing cells.",
    r"infinite values": "To treat them as missing, add --missing=inf --missing=-inf.",
    r"The (sampler|statistic) .* needs the option '(\w+)'": r"Add --\1-option \2=VALUE.",
}


def with_flags(text: str) -> str:
    """`text` with ``copies=5`` as ``--copies 5``, and so on."""
    return PAIR.sub(r"--kfwer \1 \2", SETTING.sub(r"--\1 \3", text))


def for_terminal(message: str) -> str:
    """An error or a warning, with the flag that fixes it."""
    hints = [
        match.expand(remedy) for cause, remedy in REMEDIES.items() if (match := re.search(cause, message))
    ]
    message = LEAVE_OUT.sub(lambda match: f"{match[0]} with --ignore {shlex.quote(match[2])}", message)
    return " ".join([with_flags(message), *hints])
