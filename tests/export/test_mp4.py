import threading
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from benchmarks.motion import recording_of, walker
from core.analysis.view import Analysis
from core.errors import Cancelled, UserError
from core.export.formats import export
from core.export.job import Job
from core.video.sources import open_clip
from tests.helpers import SIZE, frame_number, numbered_picture, write_video

BEEP_S = 1.2


def marked(frame):
    picture = frame.picture().copy()
    picture[-16:, :16] = (0, 255, 0)
    return picture


def exported(source, **choices):
    times, output = open_clip(source).times, source.with_name("out.mp4")
    analysis = Analysis(recording_of(times, walker(times)))
    export("mp4", Job(analysis, source=source, draw=marked, **choices), output)
    return output


def decoded(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        seconds = container.streams.video[0].duration * container.streams.video[0].time_base
    return [f.time for f in frames], [f.to_ndarray(format="bgr24") for f in frames], float(seconds)


def write_with_beep(path, codec, rate, video_start_s, sound_start_s):
    """Two seconds of video, with a beep ``BEEP_S`` after its first frame."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 25, width=SIZE[0], height=SIZE[1])
        sound = container.add_stream(codec, rate, layout="mono")
        for number in range(50):
            frame = av.VideoFrame.from_ndarray(numbered_picture(number), "bgr24")
            frame.pts, frame.time_base = round(25 * video_start_s) + number, Fraction(1, 25)
            container.mux(video.encode(frame))
        times = sound_start_s - video_start_s + np.arange(3 * rate) / rate
        wave = 0.5 * np.sin(6000 * times) * (abs(times - BEEP_S - 0.1) < 0.1)
        frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
        frame.pts = round(rate * sound_start_s)
        container.mux([*video.encode(None), *sound.encode(frame), *sound.encode(None)])
    return path


@pytest.mark.parametrize(("first", "last"), [(0, 29), (7, 18)])
def test_every_frame_keeps_its_own_time_and_gets_the_overlay(tmp_path, first, last):
    times = 3 + np.cumsum(np.random.default_rng(0).integers(10, 90, 30)) / 1000
    source = write_video(tmp_path / "uneven.mkv", times=times)
    shown_at, pictures, seconds = decoded(exported(source, first=first, last=last))
    assert [frame_number(picture) for picture in pictures] == list(range(first, last + 1))
    assert shown_at == pytest.approx(times[first : last + 1] - times[first], abs=1e-4)
    assert seconds == pytest.approx(
        np.r_[times, 2 * times[-1] - times[-2]][last + 1] - times[first]
    )
    assert pictures[0][-4, 4] == pytest.approx((0, 255, 0), abs=8)
    assert pictures[0][-4, -4] == pytest.approx((200, 40, 40), abs=8)


@pytest.mark.parametrize("first", [0, 20])
@pytest.mark.parametrize(
    ("name", "codec", "rate", "video_start_s", "sound_start_s"),
    [
        ("phone.mp4", "aac", 44100, 0, 0),
        ("late picture.mkv", "pcm_s16le", 16000, 0.4, 0),
        ("late sound.mkv", "flac", 48000, 2, 2.3),
    ],
)
def test_the_sound_stays_in_step(tmp_path, name, codec, rate, video_start_s, sound_start_s, first):
    source = write_with_beep(tmp_path / name, codec, rate, video_start_s, sound_start_s)
    with av.open(str(exported(source, first=first))) as container:
        frames = list(container.decode(audio=0))
    wave = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    times = frames[0].time + np.arange(len(wave)) / frames[0].sample_rate
    assert times[abs(wave) > 0.2][0] == pytest.approx(BEEP_S - first / 25, abs=0.003)
    assert times[-1] == pytest.approx(2 - first / 25, abs=0.03)


def test_an_odd_sized_picture_becomes_a_playable_video(tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), numbered_picture(5, (161, 97)))
    _, [picture], _ = decoded(exported(tmp_path / "still.png"))
    assert (picture.shape, frame_number(picture)) == ((98, 162, 3), 5)


def test_an_unfinished_analysis_gives_only_the_frames_that_it_reached(tmp_path):
    source, times = write_video(tmp_path / "in.mp4", 30), np.arange(10) / 30
    job = Job(Analysis(recording_of(times, walker(times))), source=source, draw=marked)
    export("mp4", job, tmp_path / "out.mp4")
    assert list(map(frame_number, decoded(tmp_path / "out.mp4")[1])) == list(range(10))


def test_cancelling_leaves_nothing(tmp_path):
    source, cancel = write_video(tmp_path / "in.mp4", sound_s=1), threading.Event()
    with pytest.raises(Cancelled):
        exported(source, cancel=cancel, progress=lambda done: done > 0.8 and cancel.set())
    assert list(tmp_path.iterdir()) == [source]


def test_a_video_that_has_changed_gets_no_stale_overlay(tmp_path):
    identity = open_clip(write_video(tmp_path / "in.mp4", 5)).identity
    with pytest.raises(UserError, match="has changed"):
        exported(write_video(tmp_path / "in.mp4", 6), source_identity=identity)
