"""Meshes, voxel grids, cameras and views of them. docs/geometry.md has the conventions."""

from .binvox import read_binvox, read_binvox_with_scale, write_binvox
from .grid_surface import grid_to_mesh
from .mesh import Mesh, UpAxis
from .mesh_files import MESH_SUFFIXES, parse_mesh, read_mesh, write_mesh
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
