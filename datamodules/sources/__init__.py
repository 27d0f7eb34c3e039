"""One module for each layout on disk. Each lists files as a `Collection` and reads no shape."""
