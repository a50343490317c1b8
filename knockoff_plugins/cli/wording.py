"""Rewords the library's messages for the command line."""

from __future__ import annotations


def for_terminal(message: str) -> str:
    return message
