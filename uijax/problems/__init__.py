"""One function per identification problem: each builds a model and fits it."""
