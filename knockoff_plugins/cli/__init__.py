"""The ``knockoffs`` command. Numerical libraries are imported at first use, so that help is instant."""

from .dispatch import main

__all__ = ["main"]
