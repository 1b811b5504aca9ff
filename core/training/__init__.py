"""Training and scoring on COCO-format files."""
