"""Meshes, voxel grids, cameras and views of them. docs/geometry.md has the conventions."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .axes import UpAxis
    from .formats import MESH_SUFFIXES
    from .formats.binvox import read_binvox, read_binvox_with_scale, write_binvox
    from .grid_surface import grid_to_mesh
    from .mesh import Mesh
    from .mesh_files import parse_mesh, read_mesh, write_mesh
    from .rigs import Camera, Rig, cameras, r2n2_cameras
    from .solid import voxelize
    from .twins import find_twins, shape_signature
    from .views import render, render_coloured_grid, render_grid

__all__ = [
    "MESH_SUFFIXES",
    "Camera",
    "Mesh",
    "Rig",
    "UpAxis",
    "cameras",
    "find_twins",
    "grid_to_mesh",
    "parse_mesh",
    "r2n2_cameras",
    "read_binvox",
    "read_binvox_with_scale",
    "read_mesh",
    "render",
    "render_coloured_grid",
    "render_grid",
    "shape_signature",
    "voxelize",
    "write_binvox",
    "write_mesh",
]
_HOMES = {
    "Camera": "rigs",
    "MESH_SUFFIXES": "formats",
    "Mesh": "mesh",
    "Rig": "rigs",
    "UpAxis": "axes",
    "cameras": "rigs",
    "find_twins": "twins",
    "grid_to_mesh": "grid_surface",
    "parse_mesh": "mesh_files",
    "r2n2_cameras": "rigs",
    "read_binvox": "formats.binvox",
    "read_binvox_with_scale": "formats.binvox",
    "read_mesh": "mesh_files",
    "render": "views",
    "render_coloured_grid": "views",
    "render_grid": "views",
    "shape_signature": "twins",
    "voxelize": "solid",
    "write_binvox": "formats.binvox",
    "write_mesh": "mesh_files",
}
# numba takes long to import, and commands that read no mesh do without it.
__getattr__ = lazy_exports(__name__, _HOMES)
