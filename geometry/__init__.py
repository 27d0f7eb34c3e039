"""Meshes, voxel grids, cameras and views of them. docs/geometry.md has the conventions."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports

if TYPE_CHECKING:
    from .axes import UpAxis as UpAxis
    from .formats import MESH_SUFFIXES as MESH_SUFFIXES
    from .formats.binvox import (
        read_binvox as read_binvox,
        read_binvox_with_scale as read_binvox_with_scale,
        write_binvox as write_binvox,
    )
    from .grid_surface import grid_to_mesh as grid_to_mesh
    from .mesh import Mesh as Mesh
    from .mesh_files import (
        parse_mesh as parse_mesh,
        read_mesh as read_mesh,
        write_mesh as write_mesh,
    )
    from .rigs import Camera as Camera, Rig as Rig, cameras as cameras, r2n2_cameras as r2n2_cameras
    from .solid import voxelize as voxelize
    from .twins import find_twins as find_twins, shape_signature as shape_signature
    from .views import (
        render as render,
        render_coloured_grid as render_coloured_grid,
        render_grid as render_grid,
    )

# numba takes long to import, and commands that read no mesh do without it.
__all__, __getattr__ = lazy_exports(__name__)
