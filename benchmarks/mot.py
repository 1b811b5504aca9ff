"""MOTChallenge folders: reading them, writing results, and scoring those with TrackEval."""

import configparser
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from core.errors import UserError
from core.poses import Floats, Ints, Poses
from core.video.frame import Size

Scores = dict[str, Any]


@dataclass(frozen=True)
class Sequence:
    """A folder with ``seqinfo.ini``, and ``det/det.txt`` or ``video.mp4``."""

    folder: Path
    length: int
    frame_rate: float
    size: Size

    @classmethod
    def read(cls, folder: Path) -> Sequence:
        """The sequence in a folder."""
        parser = configparser.ConfigParser()
        try:
            parser.read(folder / "seqinfo.ini", encoding="utf-8-sig")
            info = parser["Sequence"]
            size = (int(info["imWidth"]), int(info["imHeight"]))
            sequence = cls(folder.resolve(), int(info["seqLength"]), float(info["frameRate"]), size)
        except (configparser.Error, KeyError, ValueError) as error:
            raise UserError(f"{folder} has no usable seqinfo.ini: {error}") from error
        if not (sequence.detections.exists() or sequence.video.exists()):
            raise UserError(f"{folder} has neither det/det.txt nor video.mp4")
        return sequence

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def detections(self) -> Path:
        return self.folder / "det" / "det.txt"

    @property
    def video(self) -> Path:
        return self.folder / "video.mp4"

    @property
    def truth(self) -> Path:
        return self.folder / "gt" / "gt.txt"

    def boxes(self) -> list[Poses]:
        """The detections of each frame."""
        try:
            rows = np.loadtxt(
                self.detections, delimiter=",", usecols=range(7), ndmin=2, encoding="utf-8-sig"
            )
        except ValueError as error:
            raise UserError(f"{self.detections} is not MOTChallenge rows: {error}") from error
        rows[:, 4:6] += rows[:, 2:4]
        poses = Poses.from_boxes(rows[:, 2:6], rows[:, 6])
        return [poses[np.flatnonzero(rows[:, 0] == frame + 1)] for frame in range(self.length)]


def write_rows(path: Path, frames: Ints, ids: Ints, boxes: Floats, scores: Floats) -> None:
    """Write MOTChallenge rows, given frames that count from 0."""
    rows = np.column_stack([frames + 1, ids, boxes[:, :2], boxes[:, 2:] - boxes[:, :2], scores])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows[np.lexsort((ids, frames))], "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,-1,-1,-1")


def score(sequence: Sequence, results: Path) -> Scores:
    """TrackEval's counts for ``results/<sequence>.txt``, with MOT17's rules for distractors."""
    from trackeval.datasets import MotChallenge2DBox

    dataset = MotChallenge2DBox(
        {
            "GT_FOLDER": str(sequence.folder.parent),
            "TRACKERS_FOLDER": str(results.parent),
            "TRACKERS_TO_EVAL": [results.name],
            "TRACKER_SUB_FOLDER": "",
            "SKIP_SPLIT_FOL": True,
            "SEQ_INFO": {sequence.name: sequence.length},
            "PRINT_CONFIG": False,
        }
    )
    raw = dataset.get_raw_seq_data(results.name, sequence.name)
    data = dataset.get_preprocessed_seq_data(raw, "pedestrian")
    return {metric.get_name(): metric.eval_sequence(data) for metric in _metrics()}


def summarise(scores: list[Scores]) -> tuple[float, float, int]:
    """HOTA, IDF1 and ID switches over several sequences together."""
    hota, identity, clear = (
        metric.combine_sequences(dict(enumerate(each[metric.get_name()] for each in scores)))
        for metric in _metrics()
    )
    return 100 * hota["HOTA"].mean(), 100 * identity["IDF1"], int(clear["IDSW"])


def _metrics() -> list[Any]:
    from trackeval.metrics import CLEAR, HOTA, Identity

    return [metric({"PRINT_CONFIG": False}) for metric in (HOTA, Identity, CLEAR)]
