"""Two wrappers that protect any linear statistic: against skewed columns, and against stand-ins for curves.

Each sees only Z and y, so it cannot favour features over knockoffs. Neither is valid with fixed-X knockoffs.
"""

from .curvature import adjusting_for_curves
from .scales import straightening

__all__ = ["adjusting_for_curves", "straightening"]
