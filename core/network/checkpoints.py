"""Loading a network from our safetensors files, or from the authors' checkpoints as they are."""

import json
import warnings
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from core.errors import UserError
from core.network.head import Switches
from core.network.legacy import read_legacy
from core.network.model import ARCHITECTURES, AdaptivePose
from core.network.published import from_published

Contents = tuple[str, Switches, dict[str, Tensor]]


def load_network(path: Path) -> AdaptivePose:
    """The network in a file, in float32 and evaluation mode, on the CPU.

    No pickled code runs. A file that does not fit in every tensor is refused with a ``UserError``.
    """
    try:
        read = _read_safetensors if path.suffix.lower() == ".safetensors" else _read_checkpoint
        architecture, switches, tensors = read(path)
        network = AdaptivePose(architecture, switches)
        network.load_state_dict(_fitted(tensors, network.state_dict()))
    except ValueError as error:
        raise UserError(f"{path} is not an AdaptivePose checkpoint: {error}") from error
    return network.eval().requires_grad_(False)


def _read_safetensors(path: Path) -> Contents:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError("it is damaged or cut short") from error
    if "architecture" not in metadata:
        return _published(tensors)
    if metadata["architecture"] not in ARCHITECTURES:
        raise ValueError(f"its architecture, {metadata['architecture']!r}, is unknown")
    try:
        switches = Switches(**json.loads(metadata.get("switches", "{}")))
    except (TypeError, UserError) as error:
        raise ValueError("its switches are not valid") from error
    return metadata["architecture"], switches, tensors


def _read_checkpoint(path: Path) -> Contents:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        zipped = file.peek().startswith(b"PK")
        try:
            saved = torch.load(file, "cpu", weights_only=True) if zipped else read_legacy(file)
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise ValueError("it is damaged, or holds more than tensors and numbers") from error
    tensors = saved.get("state_dict", saved) if isinstance(saved, dict) else None
    if not isinstance(tensors, dict) or not all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in tensors.items()
    ):
        raise ValueError("it has no state_dict")
    return _published(tensors)


def _published(tensors: dict[str, Tensor]) -> Contents:
    architecture, renamed = from_published(tensors)
    has_heatmap = any(key.startswith("head.heatmap.") for key in renamed)
    return architecture, Switches(auxiliary_heatmap=has_heatmap), renamed


def _fitted(tensors: dict[str, Tensor], wanted: dict[str, Tensor]) -> dict[str, Tensor]:
    """``tensors``, checked against what the network has. Batch counters may be left out."""
    counters = {key: value for key, value in wanted.items() if key.endswith("num_batches_tracked")}
    tensors = counters | tensors
    if missing := wanted.keys() - tensors.keys():
        raise ValueError(f"it lacks {_some(missing)}")
    if extra := tensors.keys() - wanted.keys():
        raise ValueError(f"the network has no place for {_some(extra)}")
    for key, value in tensors.items():
        if value.shape != wanted[key].shape:
            raise ValueError(f"{key} is {list(value.shape)}, not {list(wanted[key].shape)}")
        if not value.float().isfinite().all():
            raise ValueError(f"{key} holds values that are not finite")
    return tensors


def _some(keys: set[str]) -> str:
    return min(keys) + (f" and {len(keys) - 1} more" if len(keys) > 1 else "")
