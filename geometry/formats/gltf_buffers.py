"""The arrays of a glTF file: buffers, views and accessors, with their compressions."""

import base64
import json
from functools import cache
from pathlib import Path

import numpy as np

from ...support.errors import InputError
from ..mesh import MAX_FACES
from .libraries import library
from .limits import check_unpacked_size
from .parts import buffer_file

GLB_HEADER_BYTES, CHUNK_HEADER_BYTES = 20, 8
DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Buffers:
    """Buffers that are files of their own are looked for in `folder`, and only when needed."""

    def __init__(self, data: bytes, folder: Path) -> None:
        self._folder, self._embedded = folder, memoryview(b"")
        if data.startswith(b"glTF"):
            _, version, total, length = np.frombuffer(data, "<u4", 4).tolist()
            if version != 2:
                raise InputError(f"it is glTF {version}, and only glTF 2 is read")
            if total > len(data):
                raise InputError(f"it is cut short: it has {len(data):,} of its {total:,} bytes")
            end = GLB_HEADER_BYTES + length
            self._embedded = memoryview(data)[end + CHUNK_HEADER_BYTES : total]
            data = data[GLB_HEADER_BYTES:end].rstrip(b"\0")
        self.document = json.loads(data.decode(errors="replace"))
        self._buffer, self._view = cache(self._read_buffer), cache(self._read_view)
        self.accessor = cache(self._read_accessor)

    def primitive(self, primitive: dict) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """The attributes that shape a primitive, each [N, width], and its indices, if any."""
        attributes = {
            name: index
            for name, index in primitive["attributes"].items()
            if name.startswith(("POSITION", "JOINTS_", "WEIGHTS_"))
        }
        arrays, indices = {}, None
        if packing := primitive.get("extensions", {}).get(DRACO):
            draco = library("DracoPy", "reading Draco glTF")
            try:
                mesh = draco.decode(bytes(self._view(packing["bufferView"])))
            except draco.FileTypeException as error:
                raise InputError(f"its Draco data is damaged ({error})") from error
            indices = mesh.faces.ravel()
            for name in attributes.keys() & packing["attributes"].keys():
                values = mesh.get_attribute_by_unique_id(packing["attributes"][name])["data"]
                arrays[name] = _normalised(values, self.document["accessors"][attributes[name]])
        elif "indices" in primitive:
            indices = self.accessor(primitive["indices"]).ravel()
        rest = {name: self.accessor(i) for name, i in attributes.items() if name not in arrays}
        return arrays | rest, indices

    def _read_accessor(self, index: int) -> np.ndarray:
        accessor = self.document["accessors"][index]
        count, width = accessor["count"], WIDTHS[accessor["type"]]
        if "bufferView" in accessor:
            values = self._array(accessor, count, width)
        elif count <= 3 * MAX_FACES:
            values = np.zeros((count, width), COMPONENT_TYPES[accessor["componentType"]])
        else:
            raise InputError(f"it claims {count:,} values that it does not hold")
        if sparse := accessor.get("sparse"):
            places = self._array(sparse["indices"], sparse["count"], 1)[:, 0]
            source = sparse["values"] | {"componentType": accessor["componentType"]}
            values = values.copy()
            values[places] = self._array(source, sparse["count"], width)
        return _normalised(values, accessor)

    def _array(self, source: dict, count: int, width: int) -> np.ndarray:
        dtype, view = np.dtype(COMPONENT_TYPES[source["componentType"]]), source["bufferView"]
        stride = self.document["bufferViews"][view].get("byteStride") or width * dtype.itemsize
        data = self._view(view)[source.get("byteOffset", 0) :]
        if count and not (
            stride > 0 and stride * (count - 1) + width * dtype.itemsize <= len(data)
        ):
            raise ValueError("an accessor overruns its buffer")
        return np.ndarray((count, width), dtype, data, strides=(stride, dtype.itemsize))

    def _read_view(self, index: int) -> memoryview:
        view = self.document["bufferViews"][index]
        extensions = view.get("extensions", {})
        packing = next((extensions[name] for name in MESHOPT if name in extensions), None)
        source = packing or view
        data = self._buffer(source["buffer"])[source.get("byteOffset", 0) :][: source["byteLength"]]
        if len(data) != source["byteLength"]:
            raise InputError("a buffer is cut short")
        if not packing:
            return data
        count, stride = packing["count"], packing["byteStride"]
        check_unpacked_size(count * stride, len(data))
        rows = library("meshopt", "reading meshopt glTF").decode_gltf_buffer(
            bytes(data), count, stride, packing["mode"], packing.get("filter", "NONE")
        )
        return memoryview(rows.tobytes())

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.document["buffers"][index].get("uri")
        if uri is None:
            return self._embedded
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        return memoryview(buffer_file(self._folder, uri).read_bytes())


def _normalised(values: np.ndarray, accessor: dict) -> np.ndarray:
    if not accessor.get("normalized") or values.dtype.kind == "f":
        return values
    return np.maximum(values / np.iinfo(COMPONENT_TYPES[accessor["componentType"]]).max, -1)
