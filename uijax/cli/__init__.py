"""The `uijax` command."""
