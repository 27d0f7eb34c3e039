"""What a file holds, going by its name, so that one which is not read can be named."""

from pathlib import PurePath


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


# Each kind lists the formats that are read too: a search for one of them is a search for the kind.
KINDS = {
    "3D": _suffixes(
        "3dm 3ds 3dxml 3mf abc amf asm blend brep c4d catpart catproduct ctm dae drc dwg dxf e57 "
        "f3d f3z fbx fcstd glb gltf gts iam ifc iges igs ipt jt las laz lwo ma max mb mesh msh obj "
        "off par pcd ply prt pts sat scad skp sldasm sldprt step stl stp stpz u3d usd usda usdc "
        "usdz vox vrm vrml vtk vtp vtu wrl x3d x_b x_t xyz ztl"
    ),
    "picture": _suffixes(
        "arw avif bmp cr2 cr3 dcm dds dng eps exr gif hdr heic heif hif ico j2k jfif jp2 jpe jpeg "
        "jpg jxl nef orf pbm pgm png pnm ppm psd raf rw2 svg tga tif tiff webp xcf"
    ),
}
ARCHIVES = _suffixes("7z rar tar tbz2 tgz txz zip")
COMPRESSIONS = _suffixes("bz2 gz xz zst")
SIDE_FILES = _suffixes("bin csv json md mtl pdf txt")


def why_unread(name: str, suffixes: tuple[str, ...]) -> str | None:
    """Why a search for `suffixes` passes over this file, or None if nobody would expect it read."""
    suffix, compression = _split(name)
    if suffix in ARCHIVES:
        return "an archive; unpack it"
    if suffix in suffixes:
        return f"compressed as {compression}; unpack it"
    for kind, known in KINDS.items():
        if suffix in known and not known.isdisjoint(suffixes):
            return f"{suffix} is a {kind} format without a reader here; convert it"
    return None


def is_known_file(name: str) -> bool:
    return any(_split(name)[0] in known for known in (*KINDS.values(), ARCHIVES, SIDE_FILES))


def _split(name: str) -> tuple[str, str]:
    """The format's suffix, and that of the compression around it, if any."""
    path = PurePath(name.lower())
    if path.suffix in COMPRESSIONS:
        return PurePath(path.stem).suffix, path.suffix
    return path.suffix, ""
