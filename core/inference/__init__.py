"""Picture in, poses out."""
