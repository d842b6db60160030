"""Pictures of a fit. Importing this package imports Matplotlib."""

from uijax.results.plots.figure import plot

__all__ = ["plot"]
