"""What the cache holds of one data set, and what follows from that about its shapes."""

from functools import cached_property
from hashlib import blake2b
from pathlib import Path

from ..support.files import replacing
from . import products
from .cache import Store, open_stores, writing_to
from .copies import side_keys, twins
from .locations import data_set_folder
from .making import Product
from .records import Collection, Shape


class Stock:
    """The open `stores` of a collection's products, by their names."""

    def __init__(self, collection: Collection, cache: Path) -> None:
        root = collection.root
        self.shapes = collection.shapes
        self.folder = data_set_folder(cache, root.parent if root.is_file() else root)
        self.stores: dict[str, Store] = {}

    def open(self, *wanted: Product) -> bool:
        """Brings those up to date that are not open yet, and says whether there were any."""
        if new := [product for product in wanted if product.name not in self.stores]:
            # Other products are seeded by the digests, from several threads.
            _ = self._digests
            stores = open_stores(self.folder, new, self.shapes)
            self.stores |= zip((product.name for product in new), stores, strict=True)
        return bool(new)

    def digest(self, shape: Shape) -> bytes:
        """A hash of its content."""
        return self._digests[shape.id]

    def fingerprint(self, shape: Shape, named: bool) -> int:
        """A number of 56 bits that follows from its content, and if `named` from its id too."""
        key = ascii(shape.id).encode() * named + self.digest(shape)
        return int.from_bytes(blake2b(key, digest_size=7).digest())

    def shape_keys(self, by_geometry: bool = True, grouped: bool = True) -> dict[str, bytes]:
        """For each id, a key that the shape shares with its copies, and perhaps its `group`."""
        same = self._twins if by_geometry and "signatures" in self.stores else []
        return side_keys(self.shapes if grouped else [], self._digests, same)

    @property
    def failures(self) -> dict[str, str]:
        """By the id of each shape that lacks a product, its bad files and what is wrong."""
        causes: dict[str, set[str]] = {}
        # Signatures only tell shapes apart. A shape is bad only if it lacks what the model needs.
        for store in (store for name, store in self.stores.items() if name != "signatures"):
            for shape_id, cause in store.failures.items():
                causes.setdefault(shape_id, set()).add(cause)
        return {key: "\n".join(sorted(causes[key])) for key in sorted(causes)}

    def list_failures(self) -> Path:
        """Writes them all to a file, since an error shows only the first."""
        listing, text = self.folder / "bad-files.txt", "\n".join([*self.failures.values(), ""])
        with writing_to(self.folder), replacing(listing) as written:
            written.write_text(text, "utf-8", "backslashreplace")
        return listing

    @cached_property
    def _digests(self) -> dict[str, bytes]:
        (store,) = open_stores(self.folder, [products.digests()], self.shapes)
        return {
            s.id: store.read(s.id).tobytes() if s.id in store.places else ascii(s).encode()
            for s in self.shapes
        }

    @cached_property
    def _twins(self) -> list[list[bytes]]:
        return twins(self.folder, self.shapes, self._digests, self.stores["signatures"])
