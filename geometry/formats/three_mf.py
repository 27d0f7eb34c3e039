"""The build items of a 3MF package, through the 3MF Consortium's lib3mf."""

import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ...support.errors import InputError
from ..mesh import check_face_count
from ..polygons import Polygons
from .assembly import Assembly
from .libraries import library, on_disk
from .limits import check_unpacked_size

# Printing aids, and the volumes with which slicers change their settings.
NOT_THE_SHAPE = ("Other", "Support", "SolidSupport")


def parse(data: bytes, path: Path) -> Polygons:
    lib3mf = library("lib3mf", "reading 3MF")
    try:
        with zipfile.ZipFile(BytesIO(data)) as package:
            check_unpacked_size(sum(part.file_size for part in package.infolist()), len(data))
        model = lib3mf.get_wrapper().CreateModel()
        reader = model.QueryReader("3mf")
        with on_disk(data, ".3mf") as name:
            reader.ReadFromFile(name)
        for number in range(reader.GetWarningCount()):
            if "required extension" in (warning := reader.GetWarning(number)[1]).lower():
                raise InputError(f"it needs a 3MF extension that is not read ({warning})")
        assembly, items = Assembly(), model.GetBuildItems()
        while items.MoveNext():
            item = items.GetCurrent()
            _add(assembly, item.GetObjectResource(), _matrix(item.GetObjectTransform())[None])
    except (zipfile.BadZipFile, NotImplementedError, lib3mf.ELib3MFException) as error:
        raise InputError(f"it is cut short or not valid 3MF ({error})") from error
    return assembly.polygons("z")


def _add(assembly: Assembly, part: Any, placements: np.ndarray) -> None:
    check_face_count(len(placements))
    if part.GetType().name in NOT_THE_SHAPE:
        return
    if part.IsComponentsObject():
        uses: dict[int, tuple[Any, list[np.ndarray]]] = {}
        for component in map(part.GetComponent, range(part.GetComponentCount())):
            child = component.GetObjectResource()
            _, places = uses.setdefault(child.GetUniqueResourceID(), (child, []))
            places.append(_matrix(component.GetTransform()))
        for child, places in uses.values():
            _add(assembly, child, (placements[:, None] @ np.array(places)).reshape(-1, 4, 4))
    elif not part.IsMeshObject() or part.BeamLattice().GetBeamCount():
        raise InputError("it has a beam lattice or a level set, which must be turned into a mesh")
    else:
        points = np.frombuffer(b"".join(part.GetVertices()), np.float32)
        faces = np.frombuffer(b"".join(part.GetTriangleIndices()), np.uint32)
        assembly.add(points.reshape(-1, 3), faces.reshape(-1, 3), placements)


def _matrix(transform: Any) -> np.ndarray:
    """3MF's [4, 3] matrix is for row vectors."""
    return np.vstack([np.frombuffer(transform, np.float32).reshape(4, 3).T, [0, 0, 0, 1]])
