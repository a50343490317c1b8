"""Pictures of a result. Each function draws on `ax`, or on a new figure, and returns the axes."""

from .effects import plot_effects
from .evidence import plot_discoveries, plot_importance, plot_statistics

__all__ = ["plot_discoveries", "plot_effects", "plot_importance", "plot_statistics"]
