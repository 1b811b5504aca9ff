"""The AdaptivePose network: backbones, head and checkpoints."""
