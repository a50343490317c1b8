"""Threads, the cluster, progress and limits."""

from .jobs import on_cluster, repeat
from .threads import limited, thread_budget

__all__ = ["limited", "on_cluster", "repeat", "thread_budget"]
