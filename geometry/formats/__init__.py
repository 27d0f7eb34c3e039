"""A module for each file format. That of a mesh format has `parse(data, path) -> Polygons`."""

READERS = {
    ".off": "off",
    ".obj": "obj",
    ".ply": "ply",
    ".stl": "stl",
    ".glb": "gltf",
    ".gltf": "gltf",
    ".3mf": "three_mf",
    ".step": "step",
    ".stp": "step",
    ".fbx": "fbx",
}
MESH_SUFFIXES = (*READERS, *(f"{suffix}.gz" for suffix in READERS))
