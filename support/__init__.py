"""Errors, files and progress bars, for every other package. Quick to import."""
