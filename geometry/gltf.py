"""glTF and GLB scenes, as one mesh with every node's transform applied."""

import json
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ..support.errors import InputError
from .mesh import check_face_count, check_indices
from .polygons import Polygons

GLB_HEADER_BYTES = 20
COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
TRIANGLE_FAN = 6


def parse_gltf(data: bytes, folder: Path) -> Polygons:
    """Buffers that are files of their own are looked for in `folder`."""
    import trimesh

    binary = data.startswith(b"glTF")
    try:
        document = json.loads(_json_chunk(data) if binary else data)
        _check(document)
        files = trimesh.resolvers.FilePathResolver(str(folder))
        uris = [buffer.get("uri", "data:") for buffer in document.get("buffers", ())]
        scene = trimesh.load_scene(
            BytesIO(data if binary else json.dumps(document).encode()),
            "glb" if binary else "gltf",
            resolver={uri: files.get(unquote(uri)) for uri in uris if not uri.startswith("data:")},
            skip_materials=True,
            process=False,
        )
        nodes = [scene.graph[node] for node in scene.graph.nodes_geometry]
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"its buffer file is missing ({error})") from error
    except Exception as error:  # trimesh has no error type of its own.
        raise InputError(f"it is cut short or not valid glTF ({error!r:.100})") from error

    placed = [(matrix, scene.geometry[name]) for matrix, name in nodes]
    placed = [(matrix, part) for matrix, part in placed if isinstance(part, trimesh.Trimesh)]
    check_face_count(sum(len(part.faces) for _, part in placed))
    vertices, corners, first = [np.empty((0, 3))], [np.empty(0, np.int64)], 0
    for matrix, part in placed:
        if part.vertices.shape[1:] != (3,) or part.faces.shape[1:] != (3,):
            raise InputError("it has a part that is not triangles in three dimensions")
        indices, points = part.faces.ravel(), np.asarray(part.vertices)
        check_indices(indices, len(points))
        if len(points) > len(indices):  # Many small parts may share one long list of points.
            indices, points = np.arange(len(indices)), points[indices]
        vertices.append(points @ matrix[:3, :3].T + matrix[:3, 3])
        corners.append(indices + first)
        first += len(points)
    joined = np.concatenate(corners)
    return Polygons(np.concatenate(vertices), joined, np.full(len(joined) // 3, 3), "y")


def _json_chunk(glb: bytes) -> bytes:
    _, _, total, length = np.frombuffer(glb, "<u4", 4).tolist()
    if total > len(glb):
        raise InputError(f"it is cut short: it has {len(glb):,} of its {total:,} bytes")
    return glb[GLB_HEADER_BYTES : GLB_HEADER_BYTES + length]


def _check(document: dict) -> None:
    """Refuses what trimesh would misread without a word."""
    if used := COMPRESSIONS.intersection(document.get("extensionsRequired", ())):
        raise InputError(f"it is compressed with {min(used)}, which must be turned off")
    accessors = document.get("accessors", [])
    for accessor in accessors:
        if "bufferView" not in accessor:
            check_face_count(accessor["count"] // 3)
    for mesh in document.get("meshes", ()):
        for primitive in mesh["primitives"]:
            if primitive.get("mode") == TRIANGLE_FAN:
                raise InputError("it has triangle fans, which must be turned into triangles")
            positions = accessors[primitive["attributes"]["POSITION"]]
            if "sparse" in positions or "bufferView" not in positions:
                raise InputError("its positions are sparse or missing, and must be stored in full")
