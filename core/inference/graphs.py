"""The OpenVINO graph for a weights file: the shipped one, or one converted once and cached."""

import hashlib
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from core.errors import UserError
from core.folders import cache_folder
from core.inference.models import digest, find_graph
from core.inference.openvino_quietly import CORE, ov
from core.inference.sizing import SIDES
lazy from core.inference.conversion import convert
lazy from core.network.checkpoints import load_network

_KEPT_GRAPHS = 6
_HERE = Path(__file__).parent


def load_graph(path: Path) -> ov.Model:
    """Only a checkpoint that is new to the cache needs torch, and takes up to a minute or two."""
    if (ready := find_graph(path)) is not None:
        return read_graph(ready)
    cached = cache_folder() / "graphs" / _cache_name(path) / "graph.xml"
    with suppress(UserError):
        return read_graph(cached)
    graph = convert(load_network(path))
    with suppress(OSError, RuntimeError):  # A full or read-only cache only costs time.
        _keep(graph, cached)
    return graph


def read_graph(path: Path) -> ov.Model:
    """A graph of ours, from its .xml file and the .bin file beside it."""
    try:
        graph = CORE.read_model(path, path.with_suffix(".bin"), {"ENABLE_MMAP": False})
        if architecture_of(graph) in SIDES:
            return graph
    except RuntimeError:
        pass
    raise UserError(f"{path} and its .bin file are missing, damaged or not an AdaptivePose graph")


def architecture_of(graph: ov.Model) -> str:
    """The name of the network in a graph."""
    return str(graph.get_rt_info("architecture").astype(str))


def _cache_name(path: Path) -> str:
    """Changes with the weights, and with any code that the graph is made from."""
    code = [
        _HERE / "conversion.py",
        _HERE / "rewrites.py",
        *sorted((_HERE.parent / "network").glob("*.py")),
    ]
    return hashlib.sha256(repr([ov.__version__, *map(digest, [path, *code])]).encode()).hexdigest()


def _keep(graph: ov.Model, path: Path) -> None:
    cache = path.parents[1]
    cache.mkdir(parents=True, exist_ok=True)
    newest_first = sorted(cache.iterdir(), key=lambda folder: -folder.stat().st_mtime)
    for folder in [path.parent, *newest_first[_KEPT_GRAPHS - 1 :]]:
        shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        whole = Path(scratch, "whole")
        whole.mkdir()
        ov.save_model(graph, whole / path.name, compress_to_fp16=False)
        whole.rename(path.parent)
