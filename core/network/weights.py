"""Our own weights files: safetensors, with the architecture and switches as metadata."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import save_file

from core.network.model import AdaptivePose


def save_weights(network: AdaptivePose, path: Path) -> None:
    """Write the network in half precision, replacing ``path`` only once the file is whole.

    Batch-norm statistics keep full precision, as variances can pass the range of a half.
    """
    tensors = {
        key: (value.half() if value.dim() > 1 else value).cpu().contiguous()
        for key, value in network.state_dict().items()
    }
    switches = json.dumps(asdict(network.head.switches))
    partial = path.with_name(path.name + ".part")
    save_file(tensors, partial, {"architecture": network.architecture, "switches": switches})
    partial.replace(path)
