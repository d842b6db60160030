"""One module for each table of the page, with a `run(settings)` that returns its tables."""
