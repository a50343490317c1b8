"""All that a plugin may use, beyond the top-level names and `numerics`."""

from .errors import (
    Remedy,
    listing,
    require_choice,
    require_count,
    require_flag,
    require_level,
    require_positive,
    unknown_name,
)
from .inputs.groups import components
from .parallel import limited, repeat, thread_budget
from .parallel.limits import require_memory
from .parallel.progress import progress
from .pipeline.seeds import stream, to_seed
from .results.writing import write_atomically

__all__ = [
    "Remedy",
    "components",
    "limited",
    "listing",
    "progress",
    "repeat",
    "require_choice",
    "require_count",
    "require_flag",
    "require_level",
    "require_memory",
    "require_positive",
    "stream",
    "thread_budget",
    "to_seed",
    "unknown_name",
    "write_atomically",
]
