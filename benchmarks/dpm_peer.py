"""OpenCV's HOG people detector, run by ``benchmarks.dpm`` in a Python that has OpenCV 4.

It answers each line of standard input, the path of a ``.npy`` picture, and whether weak boxes are
wanted, with a line of JSON: boxes, scores and the seconds taken. The argument is a thread count.
"""

import json
import sys
import time
from typing import Any

import cv2
import numpy as np

UNGROUPED = {"hitThreshold": -0.5, "winStride": (8, 8), "padding": (32, 32), "groupThreshold": 0}


def main() -> None:
    opencv: Any = cv2
    opencv.setNumThreads(int(sys.argv[1]))
    hog = opencv.HOGDescriptor()
    hog.setSVMDetector(opencv.HOGDescriptor_getDefaultPeopleDetector())
    for line in sys.stdin:
        path, weak = json.loads(line)
        picture = np.load(path)
        wall, cpu = time.perf_counter(), time.process_time()
        windows, scores = hog.detectMultiScale(picture, **(UNGROUPED if weak else {}))
        seconds = [time.perf_counter() - wall, time.process_time() - cpu]
        # The window has a margin around the person, and the margin is no part of their box.
        boxes = [
            [x + 0.22 * w, y + 0.11 * h, x + 0.78 * w, y + 0.89 * h]
            for x, y, w, h in np.reshape(windows, (-1, 4)).tolist()
        ]
        answer = {"boxes": boxes, "scores": np.ravel(scores).tolist(), "seconds": seconds}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
