"""The deformable part model beside its root filter alone and OpenCV's HOG people detector.

Times all three on the same 640 x 480 pictures, turn by turn, looking for people from 96 pixels
up. Then scores their boxes on the annotated pictures.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from core.dpm.detection import suppress
from core.dpm.estimator import DpmEstimator
from core.dpm.model import SHIPPED
from core.errors import UserError
from core.inference.estimator import WEAKEST_SCORE, ModelChoice
from core.poses import Poses
from core.training.annotations import LabelledPicture, read_annotations
from core.training.evaluation import coco_results, score
from core.video.frame import Frame, Picture, resize

Detector = Callable[[Picture, bool], tuple[Poses, Sequence[float]]]
"""From a picture, and whether weak boxes are wanted, to people and the wall and CPU seconds."""

TIMED_SIZE = (640, 480)
TIMED_PICTURES = 30


def ours(weights: Path) -> Detector:
    """One of our models, with the settings of ``track``, or of ``eval`` for weak boxes."""
    choice = ModelChoice(str(weights), max_people=100)
    estimators = {False: DpmEstimator(choice, WEAKEST_SCORE), True: DpmEstimator(choice, 0.0)}

    def detect(picture: Picture, weak: bool) -> tuple[Poses, Sequence[float]]:
        wall, cpu = time.perf_counter(), time.process_time()
        people = estimators[weak].estimate(Frame.from_picture(picture))
        return people, (time.perf_counter() - wall, time.process_time() - cpu)

    return detect


@contextmanager
def opencv_hog(python: Path, threads: int) -> Iterator[Detector]:
    """The peer: with its defaults, or for weak boxes with padding and our suppression.

    OpenCV's own grouping merges neighbours at a low threshold, which would cost it much of its AP.
    """
    command = [str(python), "-I", str(Path(__file__).with_name("dpm_peer.py")), str(threads)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
    ):

        def detect(picture: Picture, weak: bool) -> tuple[Poses, Sequence[float]]:
            assert peer.stdin and peer.stdout
            path = str(Path(folder, "picture.npy"))
            np.save(path, picture)
            print(json.dumps([path, weak]), file=peer.stdin)
            peer.stdin.flush()
            if not (line := peer.stdout.readline()):
                raise UserError(f"the peer failed in {python}: it needs OpenCV 4.11")
            answer = json.loads(line)
            people = Poses.from_boxes(answer["boxes"], answer["scores"])
            return suppress(people, picture.shape[1], picture.shape[0]), answer["seconds"]

        yield detect


def print_times(detectors: dict[str, Detector], pictures: Sequence[LabelledPicture]) -> None:
    """Median milliseconds a picture. Taking turns spreads any disturbance evenly."""
    chosen = pictures[:: max(len(pictures) // TIMED_PICTURES, 1)]
    sized = (resize(labelled.read(), TIMED_SIZE) for labelled in chosen)
    seconds = [[detect(picture, False)[1] for detect in detectors.values()] for picture in sized]
    for name, (wall, cpu) in zip(detectors, 1000 * np.median(seconds, axis=0), strict=True):
        print(f"{name:16} {wall:6.1f} ms   {cpu:6.1f} ms of CPU")


def print_scores(detectors: dict[str, Detector], pictures: Sequence[LabelledPicture]) -> None:
    """COCO box AP."""
    for name, detect in detectors.items():
        found = [detect(labelled.read(), True)[0] for labelled in pictures]
        figures = score(pictures, coco_results(pictures, found, "bbox"), "bbox")
        print(f"{name:16}", *(f"{key} {figures[key] or 0:.1f}  " for key in ("AP50", "AP75", "AP")))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dpm", description=__doc__)
    add = parser.add_argument
    add("annotations", type=Path, help="a COCO file of people's boxes")
    add("--peer", type=Path, help="a Python with opencv-python-headless 4.11 installed")
    add("--models", type=Path, default=SHIPPED.parent, help="a folder that `train` wrote")
    add("--threads", type=int, default=1, help="for OpenCV, on both sides (default: 1)")
    add("--only", choices=("time", "score"))
    args = parser.parse_args()
    if args.peer and not args.peer.exists():
        raise UserError(f"there is no Python at {args.peer}")
    cv2.setNumThreads(args.threads)
    pictures = read_annotations(args.annotations)
    detectors = {
        "Root and parts": ours(args.models / "dpm.safetensors"),
        "Root alone": ours(args.models / "dpm-root.safetensors"),
    }
    with ExitStack() as stack:
        if args.peer:
            detectors["OpenCV HOG"] = stack.enter_context(opencv_hog(args.peer, args.threads))
        if args.only != "score":
            print_times(detectors, pictures)
        if args.only != "time":
            print_scores(detectors, pictures)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
