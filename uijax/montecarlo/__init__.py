"""Batches of fits, random systems and Monte Carlo studies."""
