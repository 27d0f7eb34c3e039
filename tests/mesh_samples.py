"""One prism in each mesh format: clean, as other programs vary it, and broken."""

import base64
import gzip
import json
import struct
from codecs import BOM_UTF8

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# A prism over an L, whose two ends are concave: a fan from their first corner would fill the notch.
OUTLINE = [(4, 0), (4, 1), (1, 1), (1, 3), (0, 3), (0, 0)]
POINTS = np.array([(x, y, z) for z in (0, 2) for x, y in OUTLINE], float)
WALLS = [[i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)]
POLYGONS = [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 11], *WALLS]
END = np.array([[2, 3, 4], [2, 4, 5], [2, 5, 0], [2, 0, 1]])
TRIANGLES = np.vstack([END, END + 6, np.array(WALLS)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)])
STRAY = np.vstack([POINTS, [900, 0, 0]])
NAN = np.vstack([POINTS[:-1], [0, np.nan, 0]])
BEYOND = [*TRIANGLES, [0, 1, 12]]


def lines(rows, prefix="", suffix=""):
    return "".join(f"{prefix}{' '.join(map(str, row))}{suffix}\n" for row in rows)


def counted(faces):
    return [[len(face), *face] for face in faces]


def off(points=POINTS, faces=TRIANGLES, keyword="OFF\n", colour=""):
    body = lines(points, suffix=colour) + lines(counted(faces), suffix=colour)
    return f"{keyword}{len(points)} {len(faces)} 0\n{body}".encode()


def obj(points=POINTS, faces=TRIANGLES, corner="{}", first=1):
    corners = [[corner.format(index + first) for index in face] for face in faces]
    return (lines(points, "v ") + lines(corners, "f ")).encode()


def ply(order="", points=POINTS, faces=TRIANGLES):
    name = {"": "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = (
        f"ply\nformat {name} 1.0\ncomment é\nelement vertex {len(points)}\nproperty float nx\n"
        "property double x\nproperty double y\nproperty float64 z\n"
        f"element face {len(faces)}\nproperty list ushort int vertex_indices\nproperty uchar red\n"
        "element edge 0\nproperty int vertex1\nend_header\n"
    ).encode()
    if not order:
        return header + (lines(points, "-nan ") + lines(counted(faces), suffix=" 9")).encode()
    rows = [struct.pack(f"{order}f3d", np.nan, *point) for point in points]
    rows += [struct.pack(f"{order}H{len(face)}iB", len(face), *face, 9) for face in faces]
    return header + b"".join(rows)


def text_stl(points=POINTS, faces=TRIANGLES, name="a"):
    loops = [lines(points[face], "vertex ") for face in faces]
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{v}endloop\nendfacet\n" for v in loops)
    return f"solid {name}\n{facets}endsolid {name}\n".encode()


def binary_stl(points=POINTS, count=20):
    facets = [struct.pack("<12fH", 0, 0, 0, *points[face].ravel(), 0) for face in TRIANGLES]
    return b"solid, though binary".ljust(80) + struct.pack("<I", count) + b"".join(facets)


def scene(points=POINTS, faces=TRIANGLES, **changes):
    """Two halves in nested nodes, whose transforms put them together again."""
    x, y, z = points.T
    turned = np.stack([-x, y, -z], axis=1) / 2
    data = np.vstack([points - [5, 0, 0], turned]).astype("<f4").tobytes()
    data += np.array(faces, "<u4").tobytes()
    vectors = {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 12}
    scalars = {"bufferView": 0, "componentType": 5125, "type": "SCALAR"}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [
            {"translation": [5, 0, 0], "mesh": 0, "children": [1]},
            {"translation": [-5, 0, 0], "rotation": [0, 1, 0, 0], "scale": [2, 2, 2], "mesh": 1},
        ],
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": i}, "indices": 2 + i}]} for i in (0, 1)
        ],
        "accessors": [
            vectors,
            vectors | {"byteOffset": 144},
            scalars | {"byteOffset": 288, "count": 30},
            scalars | {"byteOffset": 408, "count": 3 * len(faces) - 30},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "buffers": [{"byteLength": len(data)}],
    }
    return document | changes, data


def glb(**changes):
    document, data = scene(**changes)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN")
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks) + len(data)) + chunks + data


def gltf(uri=None, **changes):
    document, data = scene(**changes)
    embedded = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    document["buffers"][0]["uri"] = uri or embedded
    return json.dumps(document).encode()


def crlf(data):
    return data.replace(b"\n", b"\r\n")


VARIANTS = {
    "glued.off": off(keyword="OFF"),
    "one line.off": off(keyword="OFF "),
    "comments.off": b"# caf\xe9\n\n" + off().replace(b"\n", b" # note\n\n \t\n"),
    "crlf.off": crlf(off()),
    "cr.off": off().replace(b"\n", b"\r"),
    "bom.off": BOM_UTF8 + off(),
    "tabs, no last newline.off": off().replace(b" ", b"\t ").rstrip(),
    "polygons.off": off(faces=POLYGONS),
    "colours.off": off(keyword="COFF\n", colour=" 0.5 255 0 1"),
    "tiny.off": off(POINTS * 2.0**-30),
    "far.off": off(POINTS / 1024 + 6_000_000),
    "huge.off": off(POINTS * 2.0**70),
    "stray.off": off(STRAY),
    "degenerate.off": off(STRAY, [*TRIANGLES, [1, 1, 1], [12, 12, 2], [0, 5, 12], [3, 12], []]),
    "Chaise à café.OFF": off(),
    "packed.Off.GZ": gzip.compress(off()),
    "polygons.obj": obj(faces=POLYGONS),
    "slashes.obj": b"vt 0 0\nvn 0 0 1\n" + obj(corner="{}/1/1"),
    "normals.obj": b"vn 0 0 1\n" + obj(corner="{}//1"),
    "objects.obj": obj(faces=TRIANGLES[:9]) + b"o b\ng c\n" + obj(faces=TRIANGLES[9:], first=13),
    "relative.obj": obj(faces=TRIANGLES[:9], first=-12) + obj(faces=TRIANGLES[9:], first=-12),
    "missing mtl.obj": b"mtllib C:\\gone.mtl\nusemtl caf\xe9\ns off\nl 1 2\n" + obj(),
    "windows.obj": BOM_UTF8 + crlf(obj().replace(b"\nf", b" # note\n  f")),
    "continued.obj": obj().replace(b" 3 ", b" 3 \\\n"),
    "colours.obj": obj(np.hstack([POINTS, POINTS / 4])),
    "far.obj": obj(POINTS / 1024 + 6_000_000),
    "text.ply": ply(),
    "windows.ply": BOM_UTF8 + crlf(ply(faces=POLYGONS)),
    "little.ply": ply("<", faces=POLYGONS),
    "big, far.ply": ply(">", POINTS / 1024 + 6_000_000, POLYGONS),
    "packed.ply.gz": gzip.compress(ply()),
    "text.stl": text_stl(),
    "far.stl": text_stl(POINTS / 1024 + 6_000_000),
    "windows.stl": BOM_UTF8 + crlf(text_stl().upper()).replace(b" A\r", b" caf\xe9\r"),
    "solids.stl": text_stl(faces=TRIANGLES[:9]) + text_stl(faces=TRIANGLES[9:]),
    "odd name.stl": text_stl(name="solid vertex normal"),
    "binary.STL": binary_stl(),
    "padded.stl": binary_stl() + b"\n",
    "nodes.glb": glb(),
    "packed.glb.gz": gzip.compress(glb()),
    "nodes.gltf": gltf(),
    "bom.gltf": BOM_UTF8 + gltf(),
    "commas.off": off().replace(b".", b","),
    "commas.obj": obj(POINTS / 8).replace(b".", b","),
    "commas.stl": text_stl(POINTS / 8).replace(b".", b","),
    "cr.stl": text_stl().replace(b"\n", b"\r"),
    "cr.ply": ply().replace(b"\n", b"\r"),
    "one line.stl": text_stl().replace(b"\n", b" "),
    "loose end.stl": text_stl().replace(b"endsolid", b"end solid") + b"endsolid",
    "windows normals.stl": text_stl().replace(b"normal 0 0 0", b"normal -1.#IND 1.#QNAN 0"),
    "no count.stl": binary_stl(count=0),
    "strips.ply": ply(
        faces=[[i for a, b, c, d in WALLS for i in (a, b, d, c, -1)], *END, *END + 6]
    ).replace(b"element face", b"element tristrips"),
    "dos.obj": obj().rstrip() + b"\x1a",
    "external.gltf": gltf("the%20buffer.bin"),
}

NOTES = {
    "xml": b'<filter name="Smooth">\n <Param value="3" />\n</filter>\n',
    "numbers": b"2024 10 01\n0.5 0.25\n",
    "words": b"3 passes by Andr\xe9",
    "padding": bytes(200),
}
NOTED = {
    "a.off": off(),
    "a.ply": ply(),
    "b.ply": ply("<"),
    "a.stl": text_stl(),
    "b.stl": binary_stl(),
}
VARIANTS |= {
    f"{kind} after {name}": data + note
    for name, data in NOTED.items()
    for kind, note in NOTES.items()
}
VARIANTS["note on the last line.off"] = off().rstrip() + b" end of mesh"

BILLION = b"1000000000"
BAD_FILES = {
    **{f"empty.{kind}": (b"", "empty") for kind in ("off", "obj", "ply", "stl", "glb", "gltf")},
    "page.off": (b"<html>", "does not start with 'OFF'"),
    "bare.off": (b"OFF", "counts"),
    "short.off": (off()[:-30], "cut short"),
    "short face.off": (off()[:-3], "face 19 is cut short"),
    "long.off": (off() + b"3 0 1 2\n", "too long"),
    "word.off": (off().replace(b"4.0", b"four"), "line 3"),
    "thousands.off": (off().replace(b"4.0", b"4,000.5"), "line 3"),
    "early notes.off": (off()[:-10] + b"\nsaved by a tool", "line 34"),
    "pointer.stl": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "long.ply": (ply() + b"3 0 1 2 9\n", "more than its header"),
    "long binary.ply": (ply("<").replace(b"face 20", b"face 19"), "more than its header"),
    "long.stl": (binary_stl(count=18), "too long"),
    "no end.stl": (text_stl().removesuffix(b"endsolid a\n"), "endsolid"),
    "two corners.stl": (text_stl().replace(b"vertex", b"vretex", 2)[:-1], "too few"),
    "nan.off": (off(NAN), "vertex 11 is NaN"),
    "overflow.off": (off().replace(b"4.0", b"4e999"), "too large"),
    "index.off": (off(faces=BEYOND), "index 12, out of range"),
    "wrapping index.off": (off(faces=[[0, 1, 2**32 + 2]]), "out of range"),
    "negative.off": (off(faces=[[0, 1, -1]]), "out of range"),
    "fraction.off": (off(faces=[[0, 1, 2.5]]), "whole number"),
    "points.off": (off(faces=[]), "12 points and no faces"),
    "no area.off": (off(POINTS * 0), "no face with any area"),
    "billion.off": (off().replace(b"12", BILLION, 1), "claims 1,000,000,000"),
    "corners.off": (off(faces=[[0] * 20_000]), "limit"),
    "short.obj": (obj().rsplit(b" ", 1)[0], "cut short"),
    "zeroed.obj": (obj()[:-9] + b"\n" + bytes(8), "not ASCII or UTF-8"),
    "nan.obj": (obj(NAN), "NaN"),
    "zero.obj": (obj(first=0), "line 15"),
    "index.obj": (obj(faces=BEYOND), "out of range"),
    "points.obj": (obj(faces=[]), "no faces"),
    "short text.ply": (ply().rsplit(b"\n", 3)[0], "cut short"),
    "short.ply": (ply("<")[:-5], "cut short"),
    "nan.ply": (ply("<", NAN), "NaN"),
    "index.ply": (ply(faces=BEYOND), "out of range"),
    "points.ply": (ply("<", faces=[]), "no faces"),
    "billion.ply": (ply("<").replace(b"12", BILLION, 1), "claims 1,000,000,000"),
    "short text.stl": ((text_stl() * 2)[:-200], "cut short"),
    "short.stl": (binary_stl()[:-50], "cut short"),
    "nan.stl": (binary_stl(NAN), "NaN"),
    "nan text.stl": (text_stl(NAN), "NaN"),
    "billion.stl": (binary_stl(count=10**9), "1,000,000,000 faces"),
    "short.glb": (glb()[:-9], "cut short"),
    "short.gltf": (gltf()[:-9], "cut short"),
    "nan.glb": (glb(points=NAN), "NaN"),
    "index.glb": (glb(faces=BEYOND), "out of range"),
    "points.gltf": (gltf().replace(b'"indices"', b'"mode": 0, "indices"'), "no faces"),
    "billion.gltf": (gltf().replace(b'"count": 12', b'"count": ' + BILLION), "not valid"),
    "loop.glb": (glb(nodes=[{"mesh": 0, "children": [1]}, {"children": [0]}]), "not valid"),
    "extensions.glb": (
        glb(extensionsRequired=["B_two", "KHR_texture_basisu", "A_one"]),
        "A_one and B_two,",
    ),
    "outside.gltf": (gltf("../the buffer.bin"), "outside its folder"),
    "lost.gltf": (gltf("gone.bin"), "gone.bin"),
    "short.off.gz": (gzip.compress(off())[:-20], "cut short"),
    "plain.off.gz": (off(), "not gzip"),
    "bomb.off.gz": (gzip.compress(bytes(1 << 20)) * 40, "limit"),
    "notes.txt": (off(), "not a mesh file"),
}
