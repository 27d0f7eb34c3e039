"""YAML as people type it."""

import re
from typing import Any

import yaml

from ..support.errors import InputError

# Their values stay as they are typed, even where they look like numbers or dates.
TEXT_KEYS = ("root", "split_file", "labels", "cache_dir", "run_dir", "ckpt_path", "name", "method")
NAME_LISTS = ("classes", "per_class")
LOOKALIKES = (":bool", ":float", ":timestamp")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would silently keep the later of two equal keys."""
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.MarkedYAMLError(
                None, None, f"`{repeated[0]}` is given twice", node.start_mark
            )
        for key, value in node.value:
            _keep_text(str(key.value), value)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        """YAML 1.1 reads 03001627 as an octal number."""
        return node.value if re.fullmatch(r"0\d+", node.value) else super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
# YAML 1.1 reads 1e-4 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def _keep_text(key: str, value: yaml.Node) -> None:
    """Whole numbers stay numbers in a list of names, as stored runs have them."""
    name, typed = key.rpartition(".")[2], []
    if name in TEXT_KEYS:
        typed = [value] if value.tag.endswith((*LOOKALIKES, ":int")) else []
    elif name in NAME_LISTS:
        names = value.value if isinstance(value, yaml.SequenceNode) else [value]
        typed = [node for node in names if node.tag.endswith(LOOKALIKES)]
    for node in typed:
        node.tag = "tag:yaml.org,2002:str"


def parse_yaml(text: str | bytes, source: object, key: str = "") -> Any:
    """`key` is the setting whose value `text` is, if it is not a whole file."""
    try:
        loader = _Loader(text)
        if (node := loader.get_single_node()) is None:
            return None
        _keep_text(key, node)
        return loader.construct_document(node)
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from error
