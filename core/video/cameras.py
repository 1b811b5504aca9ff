"""This computer's cameras, through OpenCV."""

import os
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import av.device
import cv2
import numpy as np

from core.errors import UserError
from core.video.frame import Frame
from core.video.live import LiveSource

_VIDEO4LINUX = Path("/sys/class/video4linux")
_BACK_ENDS = {
    "linux": (cv2.CAP_V4L2, "v4l2"),
    "win32": (cv2.CAP_DSHOW, "dshow"),
    "darwin": (cv2.CAP_AVFOUNDATION, "avfoundation"),
}
"""For each system, OpenCV's back end and FFmpeg's name for the same one."""

_REQUESTS = (
    (cv2.CAP_PROP_FRAME_WIDTH, 1280),
    (cv2.CAP_PROP_FRAME_HEIGHT, 720),
    (cv2.CAP_PROP_FPS, 30),
    # USB 2 cannot carry uncompressed 720p at 30 frames/s.
    (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")),
)


@dataclass(frozen=True)
class Camera:
    """A camera, with the number that ``--source`` takes."""

    number: int
    name: str


def list_cameras() -> list[Camera]:
    """The cameras that are plugged in. None of them is switched on."""
    if sys.platform == "linux":
        return _linux_cameras()
    if sys.platform not in _BACK_ENDS:
        return []
    try:
        devices = av.device.enumerate_input_devices(_BACK_ENDS[sys.platform][1])
    except av.FFmpegError, ValueError:
        return []
    names = [device.description for device in devices if "video" in device.media_types]
    return [Camera(*each) for each in enumerate(names) if not each[1].startswith("Capture screen")]


def _linux_cameras() -> list[Camera]:
    cameras = []
    for node in _VIDEO4LINUX.glob("video[0-9]*"):
        with suppress(OSError):
            if int((node / "index").read_text()) == 0:  # A camera's other nodes carry metadata.
                name = (node / "name").read_text("utf-8", errors="replace").strip()
                cameras.append(Camera(int(node.name.removeprefix("video")), name))
    return sorted(cameras, key=lambda camera: camera.number)


def open_camera(number: int) -> LiveSource:
    """A camera as a source. If it is missing or busy, the source says so and keeps trying."""
    name = next((c.name for c in list_cameras() if c.number == number), f"Camera {number}")
    return LiveSource(name, partial(_frames, number, name))


def _frames(number: int, name: str) -> Generator[Frame]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    back_end = _BACK_ENDS[sys.platform][0] if sys.platform in _BACK_ENDS else cv2.CAP_ANY
    capture = cv2.VideoCapture(number, back_end)
    try:
        for request in _REQUESTS if capture.isOpened() else ():
            capture.set(*request)
        if not capture.grab():
            raise UserError(_why_not(number, name))
        while True:
            moment = time.perf_counter()
            decoded, picture = capture.retrieve()
            if decoded:
                yield Frame.from_picture(np.asarray(picture, np.uint8), time_s=moment)
            if not capture.grab():
                return
    except cv2.error as error:
        raise UserError(f"{name} sent a picture that cannot be read") from error
    finally:
        capture.release()


def _why_not(number: int, name: str) -> str:
    if all(camera.number != number for camera in list_cameras()):
        return f"{name} is not connected"
    if sys.platform != "linux":
        return f"{name} is in use by another program, or is blocked in the privacy settings"
    if not os.access(f"/dev/video{number}", os.R_OK | os.W_OK):
        return f"{name} is not open to this user: join the 'video' group"
    return f"{name} is in use by another program"
