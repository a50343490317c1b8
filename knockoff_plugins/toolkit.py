"""All that a plugin may use, beyond the top-level names and `numerics`."""

from .contract.notes import note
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
from .inputs.dataset import make_dataset
from .inputs.groups import components
from .parallel import limited, on_cluster, repeat, thread_budget
from .parallel.limits import require_memory
from .parallel.progress import progress
from .pipeline.seeds import stream, to_seed
from .pipeline.thresholds import SLACK, bh_levels, e_bh_levels, e_values, threshold_before
from .results import markup
from .results.writing import write_atomically

__all__ = [
    "SLACK",
    "Remedy",
    "bh_levels",
    "components",
    "e_bh_levels",
    "e_values",
    "limited",
    "listing",
    "make_dataset",
    "markup",
    "note",
    "on_cluster",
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
    "threshold_before",
    "to_seed",
    "unknown_name",
    "write_atomically",
]
