"""The weights that a run starts from."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from core.errors import UserError
from core.network.checkpoints import load_network
from core.network.head import Switches
from core.network.model import ARCHITECTURES, AdaptivePose


def from_weights(path: Path, switches: Switches) -> AdaptivePose:
    """A trained model. Layers that the switches reshape start afresh."""
    trained = load_network(path)
    network = AdaptivePose(trained.architecture, switches)
    shapes = {key: value.shape for key, value in network.state_dict().items()}
    fitting = {k: v for k, v in trained.state_dict().items() if shapes.get(k) == v.shape}
    network.load_state_dict(fitting, strict=False)
    return network


def from_pretrained(architecture: str, switches: Switches, file: Path | None) -> AdaptivePose:
    """A new head on a pretrained backbone, read from ``file`` or else downloaded."""
    network, name = AdaptivePose(architecture, switches), ARCHITECTURES[architecture].pretrained
    start_from = cast(Callable[[dict[str, Tensor]], None], network.backbone.start_from)
    if not (file or name):
        raise UserError(
            f"{architecture} has no download: give --initial the file that recipes.blazepose writes"
        )
    try:
        start_from(load_file(file or hf_hub_download(str(name), "model.safetensors")))
    except (OSError, RuntimeError, KeyError, SafetensorError) as error:
        if file:
            raise UserError(f"{file} does not hold a backbone for {architecture}") from error
        raise UserError(
            f"Could not download {name}: get its model.safetensors from huggingface.co "
            "and give the path to --initial"
        ) from error
    return network
