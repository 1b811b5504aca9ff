"""Average weights that one run saved at different times.

A run's weights are noisy until its learning rate has fallen. Their mean is a better model, and the
run can go on undisturbed.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from torch.optim.swa_utils import AveragedModel

from core.network.checkpoints import load_network
from core.network.weights import save_weights


def average(weights: Sequence[Path], output: Path) -> None:
    """Write the mean of the files' weights and batch-norm statistics."""
    network = load_network(weights[0])
    mean = AveragedModel(network, use_buffers=True)
    for path in weights:
        mean.update_parameters(load_network(path))
    network.load_state_dict(mean.module.state_dict())
    save_weights(network, output)


def main() -> None:
    """Read the command line, and write the mean."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("weights", type=Path, nargs="+", help="copies of a run's model.safetensors")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    average(args.weights, args.output)


if __name__ == "__main__":
    main()
