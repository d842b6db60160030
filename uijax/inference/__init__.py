"""The loop driver, the sweep that it repeats, and one file per method."""
