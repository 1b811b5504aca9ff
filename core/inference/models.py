"""From the user's choice of model to an estimator. Heavy imports wait until one is loaded."""

import hashlib
from functools import lru_cache
from pathlib import Path

from core.errors import UserError
from core.inference.catalogue import LITE_GRAPH, MODELS
from core.inference.estimator import Estimator, ModelChoice
from core.inference.merging import MERGING
from core.inference.people import CALIBRATIONS
from core.inference.sizing import SIDES
lazy from core.dpm.detection import SEARCHES
lazy from core.dpm.estimator import DpmEstimator
lazy from core.dpm.model import find_weights
lazy from core.inference.network_estimator import NetworkEstimator

MAX_WEIGHTS_BYTES = 2 * 1024**3


def load_estimator(choice: ModelChoice) -> Estimator:
    """Load a model, which may take seconds. A missing or unfit file is a ``UserError``."""
    if is_part_model(choice.model):
        return DpmEstimator(choice)
    return NetworkEstimator(find_file(choice.model), choice)


def fingerprint(choice: ModelChoice) -> str:
    """Changes when the weights or the settings do. The device and the file's name do not count."""
    path = find_file(choice.model)
    files = [path]
    if (graph := find_graph(path)) is not None:
        files += [graph, graph.with_suffix(".bin")]
    method: object = (SIDES, MERGING, CALIBRATIONS)
    if is_part_model(choice.model):
        method = SEARCHES
    settings = (choice.quality, choice.max_people, method)
    return hashlib.sha256(repr(([*map(digest, files)], settings)).encode()).hexdigest()[:32]


def is_part_model(model: str) -> bool:
    """Whether ``--model`` means a deformable part model, which finds boxes and no joints."""
    if model in MODELS:
        return model == "dpm"
    return find_weights(str(find_file(model))) is not None


def find_file(model: str) -> Path:
    """The weights that ``--model`` means."""
    if named := MODELS.get(model):
        if named.installed:
            return named.path
        command = f"run `adaptivepose models --download {model}`, or " if named.drive_id else ""
        raise UserError(f"{named.label} is not installed: {command}{named.advice}")
    path = Path(model)
    if not path.is_file():
        raise UserError(f"The model {model!r} is neither a file nor one of {', '.join(MODELS)}")
    if path.stat().st_size > MAX_WEIGHTS_BYTES:
        raise UserError(f"{path} is larger than the limit of 2 GiB for weights")
    return path


def find_graph(path: Path) -> Path | None:
    """The ready-made CPU graph that stands for these weights, if there is one."""
    if path == MODELS["lite"].path:
        return LITE_GRAPH
    return path if path.suffix == ".xml" else None


def digest(path: Path) -> str:
    """The SHA-256 of a file, remembered for as long as the file is unchanged."""
    status = path.stat()
    return _digest(path.resolve(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=16)
def _digest(path: Path, _version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
