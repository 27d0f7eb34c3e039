"""A glTF or GLB scene as a viewer first shows it: placed, instanced, morphed and skinned.

trimesh and Open3D misread quantised, instanced, morphed and skinned files without an error.
"""

from pathlib import Path

import numpy as np

from ...support.errors import InputError
from ..polygons import Polygons, strip_triangles
from .assembly import Assembly
from .gltf_buffers import DRACO, MESHOPT, Buffers

TRIANGLES, STRIP, FAN = 4, 5, 6
INSTANCING, VISIBILITY = "EXT_mesh_gpu_instancing", "KHR_node_visibility"
EXTENSIONS = {DRACO, *MESHOPT, INSTANCING, VISIBILITY, "KHR_mesh_quantization"}
AT_REST = {"translation": [[0, 0, 0]], "rotation": [[0, 0, 0, 1]], "scale": [[1, 1, 1]]}
# An extension with one of these in its name leaves the shape as it is.
APPEARANCE = ("material", "texture", "light", "technique", "animation", "audio", "xmp")


def parse(data: bytes, path: Path) -> Polygons:
    try:
        buffers = Buffers(data, path.parent)
        _check(buffers.document)
        return _assemble(buffers)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"it is cut short or not valid glTF ({error!r:.100})") from error


def _check(document: dict) -> None:
    if (version := str(document.get("asset", {}).get("version", "2.0")))[:1] != "2":
        raise InputError(f"it is glTF {version}, and only glTF 2 is read")
    required = set(document.get("extensionsRequired", ())) - EXTENSIONS
    if unread := sorted(name for name in required if not any(w in name for w in APPEARANCE)):
        raise InputError(f"it needs {' and '.join(unread)}, which must be turned off")


def _assemble(buffers: Buffers) -> Polygons:
    document, assembly = buffers.document, Assembly()
    nodes = document.get("nodes") or [{"mesh": i} for i in range(len(document.get("meshes", ())))]
    children = {child for node in nodes for child in node.get("children", ())}
    roots = [index for index in range(len(nodes)) if index not in children]
    shown = roots
    if document.get("scenes") and document.get("nodes"):
        shown = document["scenes"][document.get("scene", 0)].get("nodes", [])
    placed = _placements(nodes, shown)
    # A skin's joints may lie outside the scene, or be hidden.
    joints = _placements(nodes, roots, hidden_too=True) if document.get("skins") else {}
    for index, placement in placed.items():
        node = nodes[index]
        if "mesh" not in node:
            continue
        mesh = document["meshes"][node["mesh"]]
        for primitive in mesh["primitives"]:
            mode = primitive.get("mode", TRIANGLES)
            if mode not in (TRIANGLES, STRIP, FAN) or "POSITION" not in primitive["attributes"]:
                continue
            attributes, indices = buffers.primitive(primitive)
            points, places = attributes["POSITION"], placement @ _instances(buffers, node)
            weights = node.get("weights", mesh.get("weights", ()))
            for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
                if weight and "POSITION" in target:
                    points = points + np.float64(weight) * buffers.accessor(target["POSITION"])
            if "skin" in node and "JOINTS_0" in attributes:  # Only the joints place a skin.
                skin = document["skins"][node["skin"]]
                points = _skinned(points, attributes, _joint_matrices(buffers, skin, joints))
                places = np.eye(4)[None]
            corners = np.arange(len(points)) if indices is None else indices
            faces = _faces(corners, TRIANGLES if DRACO in primitive.get("extensions", ()) else mode)
            assembly.add(points, faces, places)
    return assembly.polygons("y")


def _placements(
    nodes: list[dict], roots: list[int], hidden_too: bool = False
) -> dict[int, np.ndarray]:
    """The [4, 4] matrix of each node at or below `roots`."""
    placements: dict[int, np.ndarray] = {}
    children = {child for node in nodes for child in node.get("children", ())}
    # Some exporters list children among a scene's roots.
    pending = [(root, np.eye(4)) for root in dict.fromkeys(roots[::-1]) if root not in children]
    pending = pending or [(root, np.eye(4)) for root in roots[::-1]]
    while pending:
        index, parent = pending.pop()
        if index in placements:
            raise ValueError(f"node {index} has two parents")
        node = nodes[index]
        if not (hidden_too or node.get("extensions", {}).get(VISIBILITY, {}).get("visible", True)):
            continue
        if "matrix" in node:
            placements[index] = parent @ np.array(node["matrix"], float).reshape(4, 4).T
        else:
            moves = {key: np.array([node[key]], float) for key in AT_REST if key in node}
            placements[index] = parent @ _matrices(moves)[0]
        pending += [(child, placements[index]) for child in node.get("children", [])[::-1]]
    return placements


def _instances(buffers: Buffers, node: dict) -> np.ndarray:
    given = node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {})
    return _matrices(
        {key: buffers.accessor(given[key.upper()]) for key in AT_REST if key.upper() in given}
    )


def _matrices(moves: dict[str, np.ndarray]) -> np.ndarray:
    """[K, 4, 4], for K translations, quaternions (x, y, z, w) and scales."""
    translation, rotation, scale = (np.array(each, float) for each in (AT_REST | moves).values())
    length = np.linalg.norm(rotation, axis=1, keepdims=True)
    x, y, z, w = (rotation / np.where(length > 0, length, 1)).T
    cross = np.array([[0 * x, -z, y], [z, 0 * x, -x], [-y, x, 0 * x]]).transpose(2, 0, 1)
    matrices = np.tile(np.eye(4), (max(len(translation), len(rotation), len(scale)), 1, 1))
    turn = np.eye(3) + 2 * (w[:, None, None] * cross + cross @ cross)
    matrices[:, :3, :3], matrices[:, :3, 3] = turn * scale[:, None], translation
    return matrices


def _joint_matrices(buffers: Buffers, skin: dict, placements: dict[int, np.ndarray]) -> np.ndarray:
    matrices = np.array([placements[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return matrices
    inverse_binds = buffers.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
    return matrices @ inverse_binds[: len(matrices)]


def _skinned(
    points: np.ndarray, attributes: dict[str, np.ndarray], matrices: np.ndarray
) -> np.ndarray:
    moved, total = np.zeros(points.shape), np.zeros((len(points), 1))
    for name in sorted(name for name in attributes if name.startswith("JOINTS_")):
        weights = attributes[name.replace("JOINTS", "WEIGHTS")]
        for joint, weight in zip(attributes[name].T, weights.T[..., None], strict=True):
            matrix = matrices[joint, :3]
            moved += weight * (np.einsum("nij,nj->ni", matrix[..., :3], points) + matrix[..., 3])
            total += weight
    return np.where(total > 0, moved / total, points)


def _faces(corners: np.ndarray, mode: int) -> np.ndarray:
    if mode == STRIP:
        return strip_triangles(corners)
    if mode == FAN:
        return np.stack(np.broadcast_arrays(corners[:1], corners[1:-1], corners[2:]), axis=1)
    return corners.reshape(-1, 3)
