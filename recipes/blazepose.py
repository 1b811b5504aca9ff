"""Turn Google's BlazePose model into the weights that ``blaze``'s encoder starts from.

    python -m recipes.blazepose pose_landmark_heavy.tflite --annotations TRAIN.json

The file has its batch norms folded, and about half of its inner channels are idle. This puts the
norms back and drops those channels, going by crops of training pictures. Needs the ``recipes``
extra.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import tflite
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from core.network.blaze import STAGES, Block, Encoder
from core.network.model import MEAN, SPREAD, AdaptivePose
from core.training.annotations import read_annotations
from core.training.bank import Bank
from core.training.crops import Cropper
from core.training.recipe import RECIPES

_CROPS = 96
_SIDES = (72, 73, 32, 33, 18, 19)
_BRANCHES = {4, 5, 34, 35, 74, 75, *_SIDES}
"""Which of the file's convolutions feed the pyramid, and which are off the main path at all."""

Layer = tuple[nn.Conv2d, nn.BatchNorm2d]


def read_convolutions(path: Path) -> list[tuple[Tensor, Tensor]]:
    """Each convolution's weight, in torch's layout, and bias, in the file's order."""
    model = tflite.Model.GetRootAsModel(path.read_bytes())
    graph, constants, convolutions = model.Subgraphs(0), {}, []
    for step in map(graph.Operators, range(graph.OperatorsLength())):
        kind = tflite.opcode2name(model.OperatorCodes(step.OpcodeIndex()).BuiltinCode())
        if kind == "DEQUANTIZE":
            stored = graph.Tensors(step.Inputs(0))
            values = model.Buffers(stored.Buffer()).DataAsNumpy().view(np.float16)
            constants[step.Outputs(0)] = torch.tensor(values.reshape(stored.ShapeAsNumpy())).float()
        elif kind.endswith("CONV_2D"):
            order = (0, 3, 1, 2) if kind == "CONV_2D" else (3, 0, 1, 2)
            convolutions.append(
                (constants[step.Inputs(1)].permute(order), constants[step.Inputs(2)])
            )
    return convolutions


def whole_encoder(convolutions: list[tuple[Tensor, Tensor]]) -> Encoder:
    """The encoder at its full widths, reading normalised BGR where the file reads RGB of 0 to 1."""
    main = [each for number, each in enumerate(convolutions) if number not in _BRANCHES]
    widths = (len(weight) for weight, _ in main[3::3])
    stages = [(*stage[:3], tuple(next(widths) for _ in stage[3])) for stage in STAGES]
    encoder = Encoder(stages, next(widths)).eval()
    layers = _layers(encoder)
    wanted = main[: len(layers) - len(_SIDES)] + [convolutions[number] for number in _SIDES]
    for (conv, norm), (weight, bias) in zip(layers, wanted, strict=True):
        conv.weight.copy_(weight)
        norm.bias.copy_(bias)
    conv, norm = layers[0]
    conv.weight.copy_(conv.weight.flip(1))
    norm.bias.add_(conv.weight.sum((2, 3)) @ torch.tensor(MEAN))
    conv.weight.mul_(torch.tensor(SPREAD)[:, None, None])
    return encoder


def narrowed(whole: Encoder, pictures: Tensor) -> Encoder:
    """An encoder that gives nearly the same, with kernels of length 1 and true batch norms."""
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def watch(module: nn.Module, _inputs: object, output: Tensor) -> None:
        seen[module] = torch.std_mean(output, (0, 2, 3))

    for module in whole.modules():
        if isinstance(module, nn.BatchNorm2d | nn.ReLU6):
            module.register_forward_hook(watch)
    whole(pictures)

    encoder, columns = Encoder(), {}
    rows: dict[nn.Conv2d, Tensor] = {}
    for name, part in whole.named_modules():
        if isinstance(part, Block) or part is whole.top:
            *inner, (last, _) = _layers(part)
            worth = seen[part[list(part).index(last) - 1]][0] * last.weight.flatten(1).norm(dim=0)
            kept = worth.topk(len(encoder.get_parameter(f"{name}.0.weight"))).indices
            rows |= {conv: kept for conv, _ in inner}
            columns[last] = kept
    every = slice(None)
    for (conv, norm), (old, old_norm) in zip(_layers(encoder), _layers(whole), strict=True):
        kernels = old.weight[rows.get(old, every)][:, columns.get(old, every)]
        conv.weight.copy_(nn.functional.normalize(kernels.flatten(1)).view_as(kernels))
        spread, mean = seen[old_norm]
        norm.weight.copy_(spread[rows.get(old, every)])
        norm.bias.copy_(mean[rows.get(old, every)])
    torch.optim.swa_utils.update_bn([pictures], encoder)
    return encoder.eval()


def _layers(module: nn.Module) -> list[Layer]:
    convs = (layer for layer in module.modules() if isinstance(layer, nn.Conv2d))
    norms = (layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d))
    return list(zip(convs, norms, strict=True))


@torch.no_grad()
def main() -> None:
    """Read the command line, and write the weights."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="pose_landmark_heavy.tflite")
    parser.add_argument("--annotations", type=Path, required=True, help="a COCO training file")
    parser.add_argument("--output", type=Path, default=Path("encoder.safetensors"))
    args = parser.parse_args()
    torch.manual_seed(0)
    bank = Bank(
        random.Random(0).choices(read_annotations(args.annotations), k=200), torch.device("cpu")
    )
    crops, _ = Cropper(bank, RECIPES["blaze"].augmentation, _CROPS, 1)()
    pictures = AdaptivePose("blaze").normalise(crops).contiguous(memory_format=torch.channels_last)
    whole = whole_encoder(read_convolutions(args.model))
    encoder = narrowed(whole, pictures)
    pairs = zip(whole(pictures[:8]), encoder(pictures[:8]), strict=True)
    errors = ", ".join(f"{(new - old).norm() / old.norm():.1%}" for old, new in pairs)
    save_file(encoder.state_dict(), args.output)
    print(f"Wrote {args.output}. Its features differ from BlazePose's by {errors}")


if __name__ == "__main__":
    main()
