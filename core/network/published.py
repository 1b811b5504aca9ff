"""The names in the authors' checkpoint files, turned into ours."""

import re
from collections import defaultdict

import torch
from torch import Tensor

from core.skeleton import PART_JOINTS, PARTS

_UNUSED = re.compile(r"base\.(fc|level[34]\.project)\.")
_HEAD = {
    "hps.": "regression.",
    "hm.": "center.features.",
    "hm_hp.": "heatmap.features.",
    "sampler.searcher.": "part_perception.",
    "sampler.ct_feat_trans.": "center.squeeze.",
    "sampler.squeeze_ct.conv.": "center.merge.",
    "sampler.pred_ct_hm.": "center.predict.",
    "sampler.feat_trans.conv.": "second_hop.reduce.0.",
    "sampler.feat_trans.bn.": "second_hop.reduce.1.",
    "sampler.feat_agg.conv_offset_mask.": "second_hop.offset_mask.",
    "sampler.feat_agg.": "second_hop.deform.",
    "sampler.pred_kps_list.": "second_hop.predict.",
}
_PER_PART = re.compile(r"(sampler\.(?:feat_trans|feat_agg|pred_kps_list)\.)(\d+)\.(.+)")


def from_published(tensors: dict[str, Tensor]) -> tuple[str, dict[str, Tensor]]:
    """The architecture that the keys show, and the weights under our names.

    Raises ``ValueError`` with the reason if they are not AdaptivePose's.
    """
    tensors = {
        key.removeprefix("module.").replace("param_generator", "conv_offset_mask"): value
        for key, value in tensors.items()
    }
    architecture = _architecture(tensors)
    last_heatmap_layer = "hm_hp.4." if architecture == "dla34" else "hm_hp.2."
    prefixes = {last_heatmap_layer: "heatmap.predict.", **_HEAD}
    renamed = {}
    for key, value in _stack_parts(tensors).items():
        if prefix := next((prefix for prefix in prefixes if key.startswith(prefix)), None):
            renamed[f"head.{prefixes[prefix]}{key.removeprefix(prefix)}"] = value
        elif not _UNUSED.match(key):
            renamed[f"backbone.{key}"] = value
    return architecture, renamed


def _architecture(tensors: dict[str, Tensor]) -> str:
    if "sampler.searcher.weight" not in tensors:
        raise ValueError("it has no Part Perception Module (sampler.searcher.weight)")
    if "base.base_layer.0.weight" in tensors:
        return "dla34"
    first_branch = tensors.get("transition1.0.0.weight")
    if first_branch is None or first_branch.shape[:1] not in ((32,), (48,)):
        raise ValueError("its backbone is not DLA-34, HRNet-W32 or HRNet-W48")
    return f"hrnet-w{len(first_branch)}"


def _stack_parts(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Join the seven parts' tensors into those of grouped convolutions."""
    stacked = {}
    by_part: dict[str, dict[int, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        if match := _PER_PART.fullmatch(key):
            by_part[match[1] + match[3]][int(match[2])] = value
        else:
            stacked[key] = value
    for key, parts in by_part.items():
        if parts.keys() != set(range(len(PARTS))):
            raise ValueError(f"it does not have {key} for each of the seven parts")
        pieces = [parts[part] for part in range(len(PARTS))]
        if "pred_kps_list" in key:
            pieces = _by_joint(key, pieces)
        elif len({piece.shape for piece in pieces}) > 1:
            raise ValueError(f"{key} differs in shape between the parts")
        stacked[key] = torch.cat(pieces) if pieces[0].dim() else pieces[0]
    return stacked


def _by_joint(key: str, parts: list[Tensor]) -> list[Tensor]:
    pieces: dict[int, Tensor] = {}
    for joints, values in zip(PART_JOINTS, parts, strict=True):
        if values.shape != (2 * len(joints), *parts[0].shape[1:]):
            raise ValueError(f"{key} does not predict COCO's 17 joints")
        pieces.update(zip(joints, values.split(2), strict=True))
    return [pieces[joint] for joint in sorted(pieces)]
