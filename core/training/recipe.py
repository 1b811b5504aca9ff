"""Everything that decides how a model is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Augmentation:
    """How crops are cut and spoiled. The defaults are the paper's."""

    size: int = 512
    """The crop's side, a multiple of 32."""
    by_person: bool = False
    """Choose the zoom for a person's size, not the picture's, and center the crop near them."""
    mosaic: float = 0.0
    """The share of crops that are made of four pictures."""
    close_up: float = 0.0
    """The share of single-picture crops that frame a head and shoulders, as a webcam does."""
    tilted: float = 1.0
    """The share of pictures turned by up to 30 degrees."""
    tumbled: float = 0.0
    """The share turned by any angle, which stands in for people lying down or upside down."""
    degraded: float = 0.0
    """The chance each of blur, noise, darkness, grey and a covered patch."""


@dataclass(frozen=True)
class LossWeights:
    """The defaults are the paper's three losses and the OKS loss of the authors' release."""

    center: float = 1.0
    heatmap: float = 1.0
    offsets: float = 1.0
    """L1 on the joints, in cells."""
    oks: float = 5.0
    distance: float = 0.0
    """Joint error as a share of the person's size, so that small people count as much as large."""
    parts: float = 0.0
    """The same for each part point's distance from the mean of its joints."""
    judgement: float = 0.0
    """For a refined head: whether each joint is in view and well placed."""
    subcell: float = 0.0
    """For a refined head: the step from heatmap cells to the joint."""


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    augmentation: Augmentation = Augmentation()
    losses: LossWeights = LossWeights()
    optimiser: str = "adam"
    """``adam``, or ``muon`` for the hidden convolutions and AdamW for the rest."""
    learning_rate: float = 2.5e-4
    weight_decay: float = 0.0
    schedule: str = "steps"
    """``steps`` falls tenfold at 9/14 and 12/14 of the budget; ``linear`` over the last 70%."""
    batch: int = 64
    """Crops a step, over all processes."""
    epochs: float = 140
    people: int = 20
    """The most people in a crop to learn from."""
    encoder_share: float = 1.0
    """The learning rate of ``blaze``'s pretrained encoder, as a share of the rest's."""
    frozen_stages: int = 0
    """How many of that encoder's six stages, from the first, stay as they are."""
    near_centers: bool = False
    """Also train the regression at cells beside each center, where a peak may well be found."""


RECIPES = {
    "paper": Recipe(),
    "blaze": Recipe(
        Augmentation(
            size=384,
            by_person=True,
            mosaic=0.7,
            close_up=0.25,
            tilted=0.35,
            tumbled=0.03,
            degraded=0.04,
        ),
        LossWeights(heatmap=2, offsets=0, oks=4, distance=6, parts=2, judgement=1, subcell=0.5),
        optimiser="muon",
        learning_rate=2e-3,
        weight_decay=0.03,
        schedule="linear",
        batch=64,
        epochs=10,
        near_centers=True,
        people=16,
        encoder_share=0.5,
        frozen_stages=3,
    ),
}


def rate_factor(schedule: str, progress: float) -> float:
    """The share of the full learning rate at ``progress`` from 0 to 1."""
    if schedule == "steps":
        return 0.1 ** ((progress >= 9 / 14) + (progress >= 12 / 14))
    return max(0.0, min(0.02 + progress / 0.02, 1.0, (1 - progress) / 0.7))
