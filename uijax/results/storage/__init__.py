"""Fits as files."""

from uijax.results.storage.reading import load
from uijax.results.storage.writing import save

__all__ = ["load", "save"]
