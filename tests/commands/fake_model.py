"""The command line with the fake model, in a process of its own and in any that it starts.

Dask workers load this as a preload script.
"""

import os
import sys

from app.cli import main
from core.inference import models
from tests.helpers import FakeEstimator

CRASH_WIDTH = 200
"""A video this wide kills the process that analyses it."""


class Fragile(FakeEstimator):
    def estimate(self, frame):
        if frame.size[0] == CRASH_WIDTH:
            os._exit(9)
        return super().estimate(frame)


models.load_estimator = lambda choice: Fragile(delay_s=float(os.environ.get("FRAME_DELAY_S", 0)))
models.fingerprint = lambda choice: f"fake {choice.quality}"

if __name__ == "__main__":
    sys.exit(main())
