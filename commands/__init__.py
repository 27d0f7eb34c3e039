"""The command line: one typed function a command, imported when it is called."""

import os

# An idle OpenMP thread spins 300,000 times before it sleeps, and so holds a core that the thread
# which it waits for may need. Not spinning at all is slower on an idle machine. This must be set
# before torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# They announce jsonargparse 5, which we do not install, and are about no setting of the user's.
os.environ.setdefault("JSONARGPARSE_DEPRECATION_WARNINGS", "off")
