"""`lightning voxelize`"""

from pathlib import Path

from .. import geometry
from ..geometry import MESH_SUFFIXES, UpAxis
from ..geometry.solid import check_resolution
from ..support.outputs import expand_inputs, for_each_file, output_stems
from ..support.progress import notice


def voxelize(
    *meshes: Path, out: Path, resolution: int = 32, up: UpAxis | None = None, force: bool = False
) -> None:
    """Turns meshes into solid voxel grids, written as STEM.binvox with y up.

    Args:
        meshes: Mesh files, or folders of them. They need not be watertight.
        out: The folder for the grids.
        resolution: The number of voxels along the longest side of a mesh.
        up: The axis that points up in the files. By default it is the format's own in glTF, FBX and
            3MF, and z in other formats. ShapeNet's OBJ files need y.
        force: Replace files in `out` that have other content.
    """
    check_resolution(resolution)
    files = expand_inputs(meshes, MESH_SUFFIXES)
    stems = output_stems(files)

    def write_grid(path: Path) -> None:
        grid = geometry.voxelize(geometry.read_mesh(path, up, "z"), resolution)
        geometry.write_binvox(grid, out / f"{stems[path]}.binvox", force)

    for_each_file(files, write_grid, "Voxelising")
    notice(f"Grids written to {out}: {len(files)}")
