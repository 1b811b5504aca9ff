"""The repairs that a user can make, as plain records.

An edit names a person by one of their raw rows and never by the ID on show, because that ID may
change when more of the video has been analysed and linked.
"""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, get_args

END = 2**31 - 2
"""The last frame of a range that runs to the end, however long the recording grows."""


class Anchor(NamedTuple):
    """One raw row. It stands for whoever owns that row when the edit is made."""

    frame: int
    raw_id: int


class Stretch(NamedTuple):
    """Some joints over a range of frames."""

    first: int
    last: int
    joints: int
    """A bit for each."""


@dataclass(frozen=True)
class Rename:
    title: ClassVar[str] = "Name person"
    person: Anchor
    name: str


@dataclass(frozen=True)
class Swap:
    title: ClassVar[str] = "Swap IDs"
    person: Anchor
    other: Anchor
    first: int
    last: int
    before: Anchor | None = None
    """The person's last row before the range. If ``other`` has it, linking made this swap too."""


@dataclass(frozen=True)
class Merge:
    title: ClassVar[str] = "Merge tracks"
    person: Anchor
    other: Anchor


@dataclass(frozen=True)
class Split:
    title: ClassVar[str] = "Split track"
    person: Anchor
    first: int
    new_id: int


@dataclass(frozen=True)
class Delete:
    title: ClassVar[str] = "Delete track"
    person: Anchor
    first: int
    last: int


@dataclass(frozen=True)
class SwapSides:
    title: ClassVar[str] = "Swap left and right"
    person: Anchor
    first: int
    last: int
    body_part: str
    mended: tuple[Stretch, ...] = ()
    """What the flip mender had exchanged among these joints when the user looked at them."""


@dataclass(frozen=True)
class MoveJoint:
    title: ClassVar[str] = "Move joint"
    person: Anchor
    frame: int
    joint: int
    """As the anchor's raw row has it, so that the move follows later swaps of left and right."""
    x: float | None
    """None marks the joint as unseen."""
    y: float | None


Edit = Rename | Swap | Merge | Split | Delete | SwapSides | MoveJoint
_KINDS = {kind.__name__: kind for kind in get_args(Edit)}


def anchors(edit: Edit) -> list[Anchor]:
    """Every row that an edit refers to."""
    return [value for value in vars(edit).values() if isinstance(value, Anchor)]


def people(edit: Edit) -> tuple[Anchor, ...]:
    """The people that an edit is about."""
    return (edit.person, edit.other) if isinstance(edit, Swap | Merge) else (edit.person,)


def to_record(edit: Edit) -> dict[str, Any]:
    """An edit in JSON's types."""
    return {"kind": type(edit).__name__, **vars(edit)}


def from_record(record: dict[str, Any]) -> Edit:
    """The reverse of ``to_record``. Raises KeyError, TypeError or ValueError on anything else."""
    kind = _KINDS[record["kind"]]
    return kind(*(_READERS[field.type](record.get(field.name)) for field in fields(kind)))


_READERS: dict[object, Any] = {
    Anchor: lambda value: Anchor(*map(int, value)),
    Anchor | None: lambda value: value and Anchor(*map(int, value)),
    tuple[Stretch, ...]: lambda value: tuple(Stretch(*map(int, each)) for each in value or ()),
    int: int,
    str: str,
    float | None: lambda value: None if value is None else float(value),
}
