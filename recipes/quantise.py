"""Turn trained weights into the int8 graph that the CPU runs.

    python -m recipes.quantise --annotations TRAIN.json

Needs the ``recipes`` extra. Calibrate on training pictures, never on those used for scoring.
"""

import argparse
import logging
import random
from pathlib import Path

import numpy as np
import torch

from core.inference.catalogue import LITE_GRAPH, MODELS
from core.inference.conversion import convert
from core.inference.models import digest
from core.inference.openvino_quietly import ov
from core.inference.sizing import place
from core.network.blaze import BlazeBackbone
from core.network.checkpoints import load_network
from core.network.folding import fold_batch_norms
from core.network.model import AdaptivePose
from core.network.weights import save_weights
from core.training.annotations import read_annotations
from core.video.frame import Frame, Picture
from recipes.rounding import level_channels, round_weights


def quantise(weights: Path, pictures: list[Picture]) -> ov.Model:
    """The dense layers in int8; the output layers and all that follows the peaks in float32."""
    network = load_network(weights)
    people = np.zeros(2, np.float32)
    frames = [Frame.from_picture(picture) for picture in pictures]
    canvases = [place(f.size, network.architecture, "balanced").draw(f) for f in frames]
    fold_batch_norms(network)
    inputs = [network.normalise(torch.tensor(each).permute(2, 0, 1)[None]) for each in canvases]
    if isinstance(network.backbone, BlazeBackbone):
        level_channels(network.backbone, inputs)
        round_weights(network.backbone, inputs)
    graph = convert(network)
    examples = [{"views": canvas[None], "people": people} for canvas in canvases]
    import nncf  # After OpenVINO, whose import switches the telemetry of both off.

    nncf.set_log_level(logging.WARNING)
    return nncf.quantize(
        graph,
        nncf.Dataset(examples),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(examples),
        ignored_scope=nncf.Scope(names=_float_nodes(graph, network), validate=False),
        # Without VNNI, sums of 8-bit products saturate. 7-bit weights are right on any processor.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
    )


def _float_nodes(graph: ov.Model, network: AdaptivePose) -> list[str]:
    """The output layers and the sampling, with all that follows them up to the next convolution."""
    output_shapes = {
        tuple(weight.shape)
        for name, weight in network.named_parameters()
        if name.endswith(("part_perception.weight", "predict.weight"))
    }
    names: set[str] = set()
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Convolution":
            in_float = tuple(node.get_input_shape(1)) in output_shapes
        else:
            sources = {value.get_node().get_friendly_name() for value in node.input_values()}
            in_float = node.get_type_name() == "GridSample" or bool(sources & names)
        if in_float:
            names.add(node.get_friendly_name())
    return sorted(names)


def main() -> None:
    """Read the command line, and write the graph."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--annotations", type=Path, required=True, help="a COCO training file")
    parser.add_argument("--weights", type=Path, default=MODELS["lite"].path)
    parser.add_argument("--output", type=Path, default=LITE_GRAPH, help="an .xml file")
    parser.add_argument("--pictures", type=int, default=32, help="how many to calibrate on")
    args = parser.parse_args()
    labelled = read_annotations(args.annotations)
    chosen = random.Random(0).sample(labelled, min(args.pictures, len(labelled)))
    graph = quantise(args.weights, [picture.read() for picture in chosen])
    if args.output == LITE_GRAPH:
        save_weights(load_network(args.weights), MODELS["lite"].path)
        graph.set_rt_info(digest(MODELS["lite"].path), "weights_sha256")
    ov.save_model(graph, args.output, compress_to_fp16=False)
    size = sum(args.output.with_suffix(suffix).stat().st_size for suffix in (".xml", ".bin"))
    print(f"Wrote {args.output} and its .bin file, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
