"""DINOv2-small, frozen, as a source of features.

Its linear layers run as 1x1 convolutions, which OpenVINO does twice as fast in int8 with AVX2.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, PATCH, PLACES = 384, 6, 14, 37
STRIDE = 16
"""The picture is shrunk by 14/16, so that tokens line up with the other strides."""
TAPS = (6, 9, 12)
"""The blocks whose outputs are kept."""

_SOURCES = {
    "norm1": ["norm1"],
    "qkv": [f"attention.attention.{name}" for name in ("query", "key", "value")],
    "project": ["attention.output.dense"],
    "gain1": ["layer_scale1.lambda1"],
    "norm2": ["norm2"],
    "widen": ["mlp.fc1"],
    "narrow": ["mlp.fc2"],
    "gain2": ["layer_scale2.lambda1"],
}


class _Block(nn.Module):
    """Takes and gives tokens as (B, C, 1, N)."""

    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.qkv, self.project = nn.Conv2d(WIDTH, 3 * WIDTH, 1), nn.Conv2d(WIDTH, WIDTH, 1)
        self.widen, self.narrow = nn.Conv2d(WIDTH, 4 * WIDTH, 1), nn.Conv2d(4 * WIDTH, WIDTH, 1)
        self.gain1, self.gain2 = (nn.Parameter(torch.ones(WIDTH, 1, 1)) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        rows = self.qkv(_columns(self.norm1(_rows(tokens))))
        heads = _rows(rows).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        tokens = tokens + self.gain1 * self.project(_columns(attended.transpose(1, 2).flatten(2)))
        hidden = functional.gelu(self.widen(_columns(self.norm2(_rows(tokens)))))
        return tokens + self.gain2 * self.narrow(hidden)


def _rows(tokens: Tensor) -> Tensor:
    return tokens.permute(0, 2, 3, 1)[:, 0]


def _columns(rows: Tensor) -> Tensor:
    return rows[:, None].permute(0, 3, 1, 2)


class Dino(nn.Module):
    """Normalised pictures to (B, rows, columns, 3 * WIDTH): the normalised outputs of ``TAPS``."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.places = nn.Parameter(torch.zeros(1, WIDTH, PLACES, PLACES))
        self.whole = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.blocks = nn.ModuleList(_Block() for _ in range(max(TAPS)))
        self.requires_grad_(False)

    def forward(self, pictures: Tensor) -> Tensor:
        rows, columns = pictures.shape[2] // STRIDE, pictures.shape[3] // STRIDE
        shrunk = functional.interpolate(pictures, (PATCH * rows, PATCH * columns), mode="bilinear")
        places = functional.interpolate(self.places, (rows, columns), mode="bicubic")
        patches = (self.patches(shrunk) + places).flatten(2).transpose(1, 2)
        tokens = _columns(torch.cat([self.whole.expand(patches.shape[0], -1, -1), patches], 1))
        taps = []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in TAPS:
                taps.append(functional.layer_norm(_rows(tokens)[:, 1:], (WIDTH,)))
        return torch.cat(taps, 2).unflatten(1, (rows, columns))

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        """Take Meta's weights, which read RGB with a spread of 0.226 where ours is 0.278."""
        places, patches = (
            pretrained["embeddings.position_embeddings"],
            "embeddings.patch_embeddings",
        )
        weights = {
            "patches.weight": 1.23 * pretrained[f"{patches}.projection.weight"].flip(1),
            "patches.bias": pretrained[f"{patches}.projection.bias"],
            "places": places[:, 1:].mT.unflatten(2, (PLACES, PLACES)),
            "whole": pretrained["embeddings.cls_token"] + places[:, :1],
        }
        for key, wanted in self.blocks.state_dict().items():
            block, layer, *kind = key.split(".")
            names = (".".join(["encoder.layer", block, name, *kind]) for name in _SOURCES[layer])
            weights[f"blocks.{key}"] = torch.cat([pretrained[n] for n in names]).view(wanted.shape)
        self.load_state_dict(weights)
