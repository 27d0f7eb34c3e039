"""Formats that place parts in a scene. Each file here is made of one tetrahedron."""

import base64
import json
import os
import sys
import zipfile
from io import BytesIO

import DracoPy
import meshopt
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapelight.geometry import Mesh, parse_mesh
from shapelight.geometry.formats.isolation import end_workers, isolated
from shapelight.geometry.formats.parts import mesh_parts
from shapelight.support.errors import InputError

POINTS = np.array([[0, 0, 0], [4, 0, 0], [0, 2, 0], [0, 0, 1]], np.float32)
FACES = np.array([[0, 1, 2], [0, 2, 3], [0, 3, 1], [1, 3, 2]], np.uint16)
TYPES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


def triangles(mesh):
    return sorted(sorted(face) for face in (mesh.vertices[mesh.faces].round(3) + 0.0).tolist())


def assert_holds(mesh, *parts):
    expected = [triangles(Mesh(points, FACES)) for points in parts]
    assert triangles(mesh) == sorted(face for part in expected for face in part)


class Gltf:
    def __init__(self, points=POINTS, corners=FACES, **accessor):
        self.document = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}]}
        self.node, self.primitive = {"mesh": 0}, {"attributes": {}}
        self.mesh = {"primitives": [self.primitive]}
        self.document |= {"nodes": [self.node], "meshes": [self.mesh]}
        self.primitive["attributes"]["POSITION"] = self.array(points, **accessor)
        self.primitive["indices"] = self.array(np.uint16(corners).reshape(-1, 1))

    def add(self, kind, item):
        self.document.setdefault(kind, []).append(item)
        return len(self.document[kind]) - 1

    def view(self, data):
        uri = "data:;base64," + base64.b64encode(data).decode()
        buffer = self.add("buffers", {"uri": uri, "byteLength": len(data)})
        return self.add("bufferViews", {"buffer": buffer, "byteLength": len(data)})

    def array(self, values, **more):
        kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[values.shape[1]]
        accessor = {"bufferView": self.view(values.tobytes()), "count": len(values), "type": kind}
        return self.add("accessors", accessor | {"componentType": TYPES[values.dtype.name]} | more)

    def read(self, **options):
        return parse_mesh(json.dumps(self.document).encode(), "a.gltf", **options)


def test_gltf_is_y_up_unless_told_otherwise():
    assert_holds(Gltf().read(default_up="z"), POINTS)
    assert_holds(Gltf().read(up="z"), POINTS[:, [0, 2, 1]] * [1, 1, -1])


def test_quantised_positions_with_a_stride():
    padded = np.int16(np.pad(POINTS / [4, 2, -1], [(0, 0), (0, 1)]) * 32767)
    gltf = Gltf(padded, type="VEC3", normalized=True)
    gltf.document["bufferViews"][0]["byteStride"] = 8
    gltf.node["scale"] = [4, 2, -1]
    assert_holds(gltf.read(), POINTS)


@pytest.mark.parametrize(
    ("mode", "corners", "faces"), [(5, [2, 0, 1, 3, 2, 0], FACES), (6, [0, 1, 2, 3, 1], FACES[:3])]
)
def test_strips_and_fans(mode, corners, faces):
    gltf = Gltf(corners=corners)
    gltf.primitive["mode"] = mode
    assert triangles(gltf.read()) == triangles(Mesh(POINTS, faces))


def test_instances_are_placed_within_their_node_and_hidden_nodes_are_not():
    gltf, turns = Gltf(), Rotation.random(2, random_state=0)
    moves = {"ROTATION": turns.as_quat(), "TRANSLATION": np.eye(2, 3), "SCALE": [[1, 2, 1]] * 2}
    attributes = {name: gltf.array(np.float32(values)) for name, values in moves.items()}
    gltf.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    hidden = {"mesh": 0, "extensions": {"KHR_node_visibility": {"visible": False}}}
    gltf.node |= {"scale": [2, 2, 2], "children": [gltf.add("nodes", hidden)]}
    parts = [2 * (turns[i].apply(POINTS * [1, 2, 1]) + np.eye(3)[i]) for i in range(2)]
    assert_holds(gltf.read(), *parts)


def test_a_sparse_morph_target_with_the_nodes_weight():
    gltf = Gltf(POINTS * np.float32([0.5, 1, 1]))
    target = gltf.array(np.zeros_like(POINTS))
    del gltf.document["accessors"][target]["bufferView"]
    gltf.document["accessors"][target]["sparse"] = {
        "count": 1,
        "indices": {"bufferView": gltf.view(b"\1"), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.float32([8, 0, 0]).tobytes())},
    }
    gltf.primitive["targets"] = [{"POSITION": target}]
    gltf.mesh["weights"], gltf.node["weights"] = [1], [0.25]
    assert_holds(gltf.read(), POINTS)


def test_a_skin_follows_its_joints_and_not_its_node():
    gltf = Gltf(POINTS * np.float32([0.5, 1, 1]))
    weights = np.float32([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]])
    gltf.primitive["attributes"]["WEIGHTS_0"] = gltf.array(weights)
    gltf.primitive["attributes"]["JOINTS_0"] = gltf.array(np.uint8([[0, 1, 0, 0]] * 4))
    joints = [gltf.add("nodes", {"translation": [x, 7, 0]}) for x in (0, 4)]
    unbind = np.eye(4, dtype=np.float32)
    unbind[3, 1] = -7
    skin = {"joints": joints, "inverseBindMatrices": gltf.array(np.tile(unbind.ravel(), (2, 1)))}
    gltf.node |= {"skin": gltf.add("skins", skin), "translation": [9, 9, 9]}
    assert_holds(gltf.read(), POINTS)


def test_draco():
    gltf = Gltf(POINTS * 0)
    view = gltf.view(DracoPy.encode(POINTS, FACES, quantization_bits=20))
    packing = {"bufferView": view, "attributes": {"POSITION": 0}}
    gltf.primitive["extensions"] = {"KHR_draco_mesh_compression": packing}
    assert_holds(gltf.read(), POINTS)


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt(name):
    gltf = Gltf(POINTS * 0, FACES * 0)
    views = gltf.document["bufferViews"]
    for view, values, mode, stride in (
        (0, POINTS, "ATTRIBUTES", 12),
        (1, FACES.ravel(), "TRIANGLES", 2),
    ):
        packed = views[gltf.view(meshopt.encode_gltf_buffer(values, mode))]
        views[view]["extensions"] = {
            name: packed | {"mode": mode, "count": len(values), "byteStride": stride}
        }
    gltf.document["extensionsRequired"] = [name]
    assert_holds(gltf.read(), POINTS)


def three_mf(required="p"):
    """As slicers write it: the mesh is a part of its own, used twice, beside a modifier volume."""
    schemas = "http://schemas.microsoft.com/3dmanufacturing"
    packages = "http://schemas.openxmlformats.org/package/2006"
    uuids = (f'p:UUID="00000000-0000-4000-8000-{number:012}"' for number in range(99))

    def model(objects, build):
        return (
            f'<?xml version="1.0" encoding="UTF-8"?><model xmlns="{schemas}/core/2015/02" '
            f'xmlns:p="{schemas}/production/2015/06" xmlns:q="http://example.org/q" '
            f'requiredextensions="{required}"><resources>{objects}</resources>{build}</model>'
        )

    def relation(target):
        return (
            f'<Relationships xmlns="{packages}/relationships"><Relationship Id="r" '
            f'Target="{target}" Type="{schemas}/2013/01/3dmodel"/></Relationships>'
        )

    points = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in POINTS)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in FACES)
    mesh = f"<mesh><vertices>{points}</vertices><triangles>{faces}</triangles></mesh>"
    meshes = "".join(
        f'<object id="{number}" type="{kind}" {next(uuids)}>{mesh}</object>'
        for number, kind in [(1, "model"), (2, "other")]
    )
    uses = "".join(
        f'<component p:path="/3D/part.model" objectid="{number}" {next(uuids)} '
        f'transform="1 0 0 0 1 0 0 0 1 {x} 0 0"/>'
        for number, x in [(1, 0), (1, 5), (2, 9)]
    )
    item = f'<item objectid="3" {next(uuids)} transform="1 0 0 0 0 1 0 -1 0 0 0 0"/>'
    types = {
        "rels": "openxmlformats-package.relationships",
        "model": "ms-package.3dmanufacturing-3dmodel",
    }
    defaults = "".join(
        f'<Default Extension="{suffix}" ContentType="application/vnd.{kind}+xml"/>'
        for suffix, kind in types.items()
    )
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{packages}/content-types">{defaults}</Types>',
        "_rels/.rels": relation("/3D/3dmodel.model"),
        "3D/_rels/3dmodel.model.rels": relation("/3D/part.model"),
        "3D/part.model": model(meshes, "<build/>"),
        "3D/3dmodel.model": model(
            f'<object id="3" type="model" {next(uuids)}><components>{uses}</components></object>',
            f"<build {next(uuids)}>{item}</build>",
        ),
    }
    stream = BytesIO()
    with zipfile.ZipFile(stream, "w") as package:
        for name, text in parts.items():
            package.writestr(name, text)
    return stream.getvalue()


def test_3mf_is_z_up_and_follows_components_into_other_parts():
    assert_holds(parse_mesh(three_mf(), "a.3mf"), POINTS, POINTS + np.array([5, 0, 0]))


def step():
    """The faceted solid, as application protocol 214 has it."""
    entities = []

    def add(text):
        entities.append(f"#{len(entities) + 1}={text};")
        return f"#{len(entities)}"

    def vector(kind, values):
        return add(f"{kind}('',({','.join(f'{value:f}' for value in values)}))")

    points, faces = [vector("CARTESIAN_POINT", point) for point in POINTS], []
    for a, b, c in FACES[:, ::-1]:
        along, other = POINTS[b] - POINTS[a], POINTS[c] - POINTS[a]
        axes = vector("DIRECTION", np.cross(along, other)), vector("DIRECTION", along)
        frame = add(f"AXIS2_PLACEMENT_3D('',{points[a]},{axes[0]},{axes[1]})")
        loop = add(f"POLY_LOOP('',({points[a]},{points[b]},{points[c]}))")
        bound, plane = add(f"FACE_OUTER_BOUND('',{loop},.T.)"), add(f"PLANE('',{frame})")
        faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    shell = add(f"CLOSED_SHELL('',({','.join(faces)}))")
    solid = add(f"FACETED_BREP('',{shell})")
    metre = add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT($,.METRE.))")
    context = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({metre}))"
        "REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{context})")
    application = add("APPLICATION_CONTEXT('')")
    field = add(f"PRODUCT_CONTEXT('',{application},'mechanical')")
    product = add(f"PRODUCT('a','a','',({field}))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    stage = add(f"PRODUCT_DEFINITION_CONTEXT('',{application},'design')")
    definition = add(f"PRODUCT_DEFINITION('','',{version},{stage})")
    shaped = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({shaped},{shape})")
    header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');"
    header += "FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    lines = ["ISO-10303-21;", "HEADER;", header, "ENDSEC;", "DATA;", *entities, "ENDSEC;"]
    return "\n".join([*lines, "END-ISO-10303-21;", "a note"]).encode()


def test_step_keeps_its_axes_and_defines_no_up(capfd):
    assert_holds(parse_mesh(step(), "a.STEP"), POINTS)
    assert_holds(parse_mesh(step(), "a.stp", default_up="z"), POINTS[:, [0, 2, 1]] * [1, 1, -1])
    assert capfd.readouterr() == ("", "")


def fbx(up, front, front_sign):
    settings = {"UpAxis": up, "UpAxisSign": 1, "FrontAxis": front, "FrontAxisSign": front_sign}
    listed = "\n".join(f'P: "{name}", "int", "Integer", "",{n}' for name, n in settings.items())
    corners = FACES.astype(int) ^ [0, 0, -1]
    return f"""; FBX 7.4.0 project file
FBXHeaderExtension: {{\nFBXVersion: 7400\n}}
GlobalSettings: {{\nProperties70: {{\n{listed}\n}}\n}}
Objects: {{
Geometry: 1, "Geometry::a", "Mesh" {{
Vertices: *12 {{\na: {",".join(map(str, (POINTS - [3, 0, 0]).ravel()))}\n}}
PolygonVertexIndex: *12 {{\na: {",".join(map(str, corners.ravel()))}\n}}
}}
Model: 2, "Model::a", "Mesh" {{\nVersion: 232
Properties70: {{\nP: "Lcl Translation", "Lcl Translation", "", "A",3,0,0\n}}
}}
}}
Connections: {{\nC: "OO",2,0\nC: "OO",1,2\n}}
""".encode()


def test_fbx_names_its_own_up_axis(capfd):
    pytest.importorskip("open3d", exc_type=ImportError)
    y_up, z_up, turned = fbx(1, 2, 1), fbx(2, 1, -1), POINTS[:, [0, 2, 1]] * [1, 1, -1]
    assert_holds(parse_mesh(y_up, "a.fbx", default_up="z"), POINTS)
    assert_holds(parse_mesh(y_up, "a.fbx", "z"), turned)
    assert_holds(parse_mesh(z_up, "a.fbx"), turned)
    assert_holds(parse_mesh(z_up, "a.fbx", "y"), POINTS)
    with pytest.raises(InputError, match=r"a\.fbx: it is cut short"):
        parse_mesh(y_up[:300], "a.fbx")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.3mf", three_mf()[:-40], "cut short"),
        ("a.3mf", three_mf("p q"), "extension"),
        ("a.stp", step()[:900], "cut short"),
        (
            "a.stp",
            step().replace(b"FACE_SURFACE('',(#", b"FACE_SURFACE('',(#9", 1),
            "faces are missing",
        ),
    ],
    ids=["short 3MF", "unknown 3MF extension", "short STEP", "damaged STEP"],
)
def test_a_bad_file_is_named_with_its_cause(capfd, name, data, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        parse_mesh(data, name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "library", "remedy"),
    [
        ("a.3mf", "lib3mf", "pip install"),
        ("a.stp", "cascadio", "pip install"),
        ("a.fbx", "open3d", "sudo apt-get install"),
    ],
)
def test_a_missing_library_is_named_with_the_command(tmp_path, monkeypatch, name, library, remedy):
    (tmp_path / f"{library}.py").write_text("raise ImportError('libusb-1.0.so.0: not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, library, raising=False)
    end_workers()
    with pytest.raises(InputError, match=f"{name}: reading .* needs {library}.*Run: {remedy}"):
        parse_mesh(step(), name)
    end_workers()


def test_a_reader_that_crashes_takes_only_its_own_process():
    with pytest.raises(InputError, match="crashed"):
        isolated(os._exit, 1)
    assert isolated(print, b"text") == (None, "b'text'\n")


@pytest.mark.parametrize(("uri", "buffers"), [("bin\\a%20b.bin", ["bin/a b.bin"]), ("../c", [])])
def test_a_gltf_is_hashed_with_the_buffers_that_are_read(uri, buffers, tmp_path):
    (tmp_path / "in/bin").mkdir(parents=True)
    for name in ("in/bin/a b.bin", "c"):
        (tmp_path / name).touch()
    (path := tmp_path / "in/a.gltf").write_text(json.dumps({"buffers": [{"uri": uri}]}))
    assert mesh_parts(str(path))[1:] == [str(path.parent / name) for name in buffers]
