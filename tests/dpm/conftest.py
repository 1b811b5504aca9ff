import cv2
import pytest

from core.dpm.model import SHIPPED


@pytest.fixture(scope="module")
def picture():
    """The demo's last frame, with a woman walking at the bottom left."""
    video = cv2.VideoCapture(str(SHIPPED.with_name("demo.mp4")))
    video.set(cv2.CAP_PROP_POS_FRAMES, 149)
    return video.read()[1]
