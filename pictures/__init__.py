"""Reading pictures, their masks and their framing, without torch."""
