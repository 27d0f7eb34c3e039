"""The shipped configs, named on the command line as `quickstart/mvcnn`."""
