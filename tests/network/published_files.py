"""Checkpoints laid out as the authors' are, with weights that depend only on key and shape."""

import re
import zlib

import numpy as np
import torch

from core.network.model import AdaptivePose

NORM = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")


def published_shapes(architecture):
    """Every key of the authors' file, with its shape."""
    dla = architecture == "dla34"
    with torch.device("meta"):
        network = AdaptivePose(architecture)
    shapes = {key: tuple(value.shape) for key, value in network.backbone.state_dict().items()}

    def conv(name, outputs, inputs, kernel, bias=True):
        shapes[f"{name}.weight"] = (outputs, inputs, kernel, kernel)
        if bias:
            shapes[f"{name}.bias"] = (outputs,)

    def norm(name, channels):
        shapes.update({f"{name}.{k}": () if k == NORM[-1] else (channels,) for k in NORM})

    for branch in ("hm", "hps", "hm_hp"):
        conv(f"{branch}.0", 256, 64 if dla else int(architecture[-2:]), 3)
        if dla:
            conv(f"{branch}.2", 256, 256, 3)
    conv("hm_hp.4" if dla else "hm_hp.2", 17, 256, 1)
    conv("sampler.searcher", 14, 256, 3)
    conv("sampler.ct_feat_trans", 64, 256, 1)
    conv("sampler.squeeze_ct.conv", 64, 704, 3)
    conv("sampler.pred_ct_hm", 1, 64, 1)
    for part in range(7):
        conv(f"sampler.feat_trans.{part}.conv", 64, 256, 1, bias=False)
        norm(f"sampler.feat_trans.{part}.bn", 64)
        conv(f"sampler.feat_agg.{part}", 64, 64, 3)
        conv(f"sampler.feat_agg.{part}.conv_offset_mask", 27, 64, 3)
        conv(f"sampler.pred_kps_list.{part}", 4 if part else 10, 64, 1)
    if dla:
        conv("base.fc", 1000, 512, 1)
        for level, channels in ((3, 128), (4, 256)):
            conv(f"base.level{level}.project.0", channels, channels // 2, 1, bias=False)
            norm(f"base.level{level}.project.1", channels)
    return shapes


def published_weights(architecture):
    """The weights for which the outputs of the authors' own network are known."""
    dla = architecture == "dla34"
    weights = {}
    for key, shape in published_shapes(architecture).items():
        if key.endswith("num_batches_tracked"):
            weights[key] = torch.tensor(0)
            continue
        values = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
        if len(shape) == 4:
            values *= np.sqrt(6 / np.prod(shape[1:]))
        elif re.search(r"(weight|running_var)$", key):
            gain = 1 if key.endswith("var") else 0.9 if dla else 0.5
            values = gain * (1 + 0.25 * values)
        else:
            values *= 0.1
        weights[key] = torch.from_numpy(values).float()
    weights["sampler.searcher.weight"] *= 25 if dla else 0.5
    return weights


def save_as_published(weights, path, **extras):
    """In the format of PyTorch 1.2."""
    saved = {"epoch": 280, "state_dict": weights, **extras}
    torch.save(saved, path, _use_new_zipfile_serialization=False)
    return path
