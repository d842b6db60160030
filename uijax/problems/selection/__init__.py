"""Choosing the options that were left out.

The evidence decides as long as the residuals look as the model says they should (`search`).
Where they do not, it misleads, and held-out data decide instead (`validation`).
"""
