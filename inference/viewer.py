"""Open3D's interactive viewer."""

import os
import sys

from ..geometry import Mesh
from ..geometry.formats.libraries import library
from ..support.errors import InputError

NO_WINDOW = (
    "--show cannot open a window here. Run it on a desktop or through `ssh -X`; or leave it out, "
    "and open the .preview.png files or copy the shapes to a machine with a display."
)


def show_mesh(mesh: Mesh, title: str) -> None:
    """Shows a y-up mesh until its window is closed."""
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise InputError(f"There is no display. {NO_WINDOW}")
    open3d = library("open3d", "--show")
    surface = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(mesh.vertices.copy()),
        open3d.utility.Vector3iVector(mesh.faces.copy()),
    )
    surface.compute_vertex_normals()
    viewer = open3d.visualization.Visualizer()
    if not viewer.create_window(title, 900, 900):
        raise InputError(NO_WINDOW)
    viewer.add_geometry(surface)
    viewer.run()
    viewer.destroy_window()
