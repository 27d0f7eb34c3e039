"""The command line: one typed function a command, imported when it is called."""
