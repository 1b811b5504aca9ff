import io
import os
import random
import struct
import sys
import threading
from contextlib import closing, suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageCms

from core.errors import Cancelled, UserError
from core.video import file, index
from core.video.sources import open_clip, open_source
from tests.helpers import SIZE, damaged, frame_number, numbered_picture, write_sound, write_video

COUNT = 90
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=24:scenecut=0"}
OPEN_GOP = {"x264-params": "bframes=3:b-adapt=0:keyint=24:scenecut=0:open-gop=1"}
HEVC = {"x265-params": "log-level=none:keyint=24:pools=none", "preset": "ultrafast"}

KINDS = {
    "b-frames.mp4": {"options": B_FRAMES},
    "open-gop.mp4": {"options": OPEN_GOP},
    "one-gop.mp4": {"options": {"x264-params": "keyint=infinite:scenecut=0"}},
    "intra-refresh.mp4": {"options": {"x264-params": "intra-refresh=1:keyint=20:bframes=0"}},
    "fragments.mp4": {"options": B_FRAMES, "muxer_options": {"movflags": "frag_keyframe"}},
    "b-frames.mkv": {"options": B_FRAMES},
    "b-frames.ts": {"options": OPEN_GOP},
    "b-frames.avi": {"options": B_FRAMES},
    "b-frames.flv": {"options": B_FRAMES},
    "raw.h264": {"options": B_FRAMES},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "wmv2.wmv": {"codec": "wmv2"},
    "10-bit.mov": {"codec": "libx265", "pixels": "yuv420p10le", "options": HEVC},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "24", "cpu-used": "8"}},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "grey.mkv": {"codec": "ffv1", "pixels": "gray"},
    "odd.mp4": {"size": (161, 97), "pixels": "yuv444p"},
    "longer-sound.mkv": {"sound_s": 5},
    "shorter-sound.mp4": {"sound_s": 1},
    "ü 舞 50%d.mp4": {},
}


def shown(frames):
    return [(frame.index, frame_number(frame.picture())) for frame in frames]


def assert_exact(clip, count, first=0):
    """Straight reads, seeks and steps all give the frame that bears the number."""
    expected = [(n, first + n) for n in range(count)]
    assert len(clip) == count
    assert shown(clip.frames()) == expected
    assert shown(clip.frames(count // 2 + 2)) == expected[count // 2 + 2 :]
    order = [*random.Random(0).sample(range(count), count // 2), *reversed(range(count))]
    with closing(clip.reader()) as reader:
        assert shown(map(reader.frame, order)) == [expected[n] for n in order]


@pytest.fixture(autouse=True)
def small_cache(monkeypatch):
    monkeypatch.setattr(file, "_MOST_CACHED", 12)


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_is_the_right_one(tmp_path, name):
    clip = open_clip(write_video(tmp_path / name, COUNT, **KINDS[name]))
    assert_exact(clip, COUNT)
    assert clip.problem is None
    assert clip.size == KINDS[name].get("size", SIZE)
    assert clip.times == pytest.approx(np.arange(COUNT) / 30, abs=1e-3)


@pytest.mark.parametrize("name", ["b-frames.mp4", "10-bit.mov", "vp9.webm", "mjpeg.avi", "odd.mp4"])
def test_colours_do_not_depend_on_the_codec(tmp_path, name):
    frame = next(open_clip(write_video(tmp_path / name, 2, **KINDS[name])).frames())
    for size in (None, (80, 48)):
        picture = frame.picture(size).astype(int)
        assert np.abs(picture[-8, [8, -8]] - [(40, 40, 200), (200, 40, 40)]).max() <= 6


@pytest.mark.parametrize("seed", range(4))
def test_any_walk_through_a_file_is_exact_and_the_cache_is_bounded(tmp_path, seed):
    clip = open_clip(write_video(tmp_path / "v.mp4", COUNT, options=OPEN_GOP))
    chance, number = random.Random(seed), 0
    with closing(clip.reader()) as reader:
        for _ in range(300):
            number = (number + chance.choice([1, 1, -1, -1, 2, -3, 7, -9, 31])) % COUNT
            assert shown([reader.frame(number)]) == [(number, number)]
            assert len(reader._cache) <= 13


@pytest.mark.parametrize("damage", ["missing", "all keys", "wrong offsets"])
def test_avi_with_a_broken_index(tmp_path, damage):
    path = write_video(tmp_path / "v.avi", COUNT, codec="mpeg4")
    data = path.read_bytes()
    start = data.rindex(b"idx1")
    entries = np.frombuffer(data[start + 8 :], "<u4").reshape(-1, 4).copy()
    if damage == "all keys":
        entries[:, 1] = 0x10
    if damage == "wrong offsets":
        entries[40:, 2] += 6
    path.write_bytes(data[:start] if damage == "missing" else data[: start + 8] + entries.tobytes())
    assert_exact(open_clip(path), COUNT)


@pytest.mark.parametrize("claimed", [10, 500])
def test_a_wrong_frame_count_loses_nothing(tmp_path, claimed):
    path = write_video(tmp_path / "v.avi", COUNT, codec="mpeg4")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"strh") + 40, claimed)
    path.write_bytes(data)
    clip = open_clip(path)
    assert_exact(clip, COUNT)
    assert bool(clip.problem) == (claimed > COUNT)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi", "v.flv"])
def test_a_file_that_is_cut_short_says_so_and_keeps_the_rest(tmp_path, name):
    muxer = {"movflags": "faststart"} if name == "v.mp4" else None
    path = write_video(tmp_path / name, COUNT, options={"bf": "0"}, muxer_options=muxer)
    with av.open(str(path)) as container:
        cut = [packet.pos for packet in container.demux()][60]
    path.write_bytes(path.read_bytes()[:cut])
    clip = open_clip(path)
    assert "cut short" in clip.problem
    assert_exact(clip, 60)


def test_damaged_frames_leave_a_gap_and_the_rest_keep_their_numbers(tmp_path):
    path = write_video(tmp_path / "v.mov", COUNT, codec="mjpeg", pixels="yuvj420p")
    with av.open(str(path)) as container:
        spans = [(packet.pos, packet.size) for packet in container.demux()]
    data = bytearray(path.read_bytes())
    for start, size in spans[40:43]:
        data[start : start + size] = bytes(size)
    path.write_bytes(data)
    clip = open_clip(path)
    assert shown(clip.frames()) == [(n, n) for n in range(COUNT) if n not in (40, 41, 42)]
    with closing(clip.reader()) as reader:
        assert shown(map(reader.frame, [42, 43, 41, 5])) == [(39, 39), (43, 43), (39, 39), (5, 5)]


def remux(source, target, keep=lambda number: True, shift=0):
    with av.open(str(source)) as reading, av.open(str(target), "w") as writing:
        stream = writing.add_stream_from_template(reading.streams.video[0])
        for number, packet in enumerate(reading.demux(video=0)):
            if packet.size and keep(number):
                ticks = int(shift / packet.time_base)
                packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                packet.stream = stream
                writing.mux(packet)
    return target


def test_a_trimmed_mp4_starts_where_players_start_it(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", COUNT, options=B_FRAMES)
    clip = open_clip(remux(whole, tmp_path / "trimmed.mp4", shift=-1))
    assert_exact(clip, COUNT - 30, first=30)
    assert clip.problem is None


def test_a_broadcast_that_starts_between_key_frames(tmp_path):
    whole = write_video(tmp_path / "whole.ts", COUNT, options=B_FRAMES)
    assert_exact(open_clip(remux(whole, tmp_path / "v.ts", lambda n: n > 9)), COUNT - 24, first=24)


def test_joined_recordings_of_two_sizes_keep_their_order_and_shape(tmp_path):
    first = write_video(tmp_path / "a.ts", 60)
    second = write_video(
        tmp_path / "b.ts", 30, (320, 192), draw=lambda n, size: numbered_picture(60 + n, size)
    )
    (tmp_path / "v.ts").write_bytes(first.read_bytes() + second.read_bytes())
    clip = open_clip(tmp_path / "v.ts")
    assert_exact(clip, 90)
    assert {frame.picture().shape[1::-1] for frame in clip.frames()} == {clip.size}
    assert np.diff(clip.times) == pytest.approx(1 / 30)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_each_frame_has_its_own_time(tmp_path, name):
    steps = np.random.default_rng(0).choice([0.008, 0.033, 0.034, 0.25], 39)
    times = np.concatenate([[0], np.cumsum(steps)])
    clip = open_clip(write_video(tmp_path / name, times=times + 7.5))
    assert_exact(clip, 40)
    assert [frame.time_s for frame in clip.frames()] == pytest.approx(times)
    assert [clip.index_at(time) for time in (-1, times[7], times[8] - 1e-4, 99)] == [0, 7, 7, 39]
    assert clip.problem is None


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_tags_are_obeyed(tmp_path, degrees, mirrored):
    def stored(number, _):
        picture = numbered_picture(number)
        return np.rot90(picture[:, ::-1] if mirrored else picture, -degrees // 90)

    path = write_video(
        tmp_path / "v.mp4",
        6,
        SIZE[::-1] if degrees % 180 else SIZE,
        draw=stored,
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    clip = open_clip(path)
    assert clip.size == SIZE
    assert_exact(clip, 6)
    assert frame_number(next(clip.frames(5)).picture((60, 36))) == 5


@pytest.mark.parametrize("degrees", [0, 90])
def test_pixels_are_made_square(tmp_path, degrees):
    def prepare(stream):
        stream.cctx.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(degrees)

    clip = open_clip(write_video(tmp_path / "v.mp4", 2, prepare=prepare))
    assert clip.size == ((96, 240) if degrees else (240, 96))
    assert next(clip.frames()).picture().shape[1::-1] == clip.size


def test_a_data_track_between_the_frames_is_passed_over(tmp_path):
    path = write_video(
        tmp_path / "v.mov",
        COUNT,
        sound_s=2,
        prepare=lambda stream: stream.metadata.update(timecode="01:00:00:00"),
    )
    with av.open(str(path)) as container:
        assert container.streams.data
    assert_exact(open_clip(path), COUNT)


def test_what_is_no_video_is_refused_by_cause(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "noise.mp4").write_bytes(random.Random(0).randbytes(5000))
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 500)
    (tmp_path / "fake.png").write_text("Some notes.")
    (tmp_path / "folder").mkdir()
    write_sound(tmp_path / "song.m4a")
    causes = {
        "absent.mp4": "does not exist",
        "empty.mp4": "is empty",
        "noise.mp4": "is not a video",
        "notes.txt": "is not a video",
        "fake.png": "is not a picture",
        "folder": "no pictures",
        "song.m4a": "sound but no video",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=f"{name} .*{cause}"):
            open_source(str(tmp_path / name))


def test_limits(tmp_path, monkeypatch):
    wide = write_video(tmp_path / "wide.mkv", 1, (16400, 16), codec="ffv1")
    with pytest.raises(UserError, match="16400 x 16 pixels: the limit"):
        open_clip(wide)
    monkeypatch.setattr(index, "MOST_FRAMES", 10)
    with pytest.raises(UserError, match="limit of 10 frames"):
        open_clip(write_video(tmp_path / "long.mp4", 11))


def test_a_large_file_is_read_through_once_until_it_changes(tmp_path, monkeypatch, home):
    scans, scan = [], index._scan
    monkeypatch.setattr(index, "_CACHED_FROM_BYTES", 0)
    monkeypatch.setattr(index, "_scan", lambda *given: scans.append(given) or scan(*given))
    path = write_video(tmp_path / "v.mp4", 30, options=B_FRAMES)
    first, again = open_clip(path), open_clip(path)
    assert (len(scans), again.identity, again.problem) == (1, first.identity, None)
    assert_exact(again, 30)

    [cached] = home.glob("cache/indexes/*")
    cached.write_bytes(cached.read_bytes()[:200])
    assert open_clip(path).identity == first.identity

    status, data = path.stat(), path.read_bytes()
    path.write_bytes(data.replace(b"x264", b"y264"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert open_clip(path).identity != first.identity


def test_the_demo_is_whole():
    clip = open_source("demo")
    assert clip.problem is None
    assert sum(1 for _ in clip.frames()) == len(clip) > 100


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
@pytest.mark.parametrize("place", [0, 30])
def test_frames_lost_before_the_end_are_never_passed_over_in_silence(tmp_path, name, place):
    def draw(number, size):
        return np.random.default_rng(number).integers(0, 255, (*size[::-1], 3), np.uint8)

    path = write_video(tmp_path / name, 60, (32, 32), options=B_FRAMES, draw=draw)
    with av.open(str(path)) as container:
        positions = [packet.pos for packet in container.demux()]
    data = bytearray(path.read_bytes())
    start, end = positions[place] + 20, positions[place + 3]
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    clip = open_clip(path)
    count = sum(1 for _ in clip.frames())
    assert 20 < count < 60
    assert clip.problem or count < len(clip)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_png_frames_with_a_colour_profile_are_read_upright(tmp_path, degrees):
    """Looking at such a frame's side data makes PyAV free memory twice."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with av.open(str(tmp_path / "v.mov"), "w") as container:
        stream = container.add_stream("png", 30)
        stream.cctx.width, stream.cctx.height = SIZE[::-1] if degrees % 180 else SIZE
        stream.cctx.pix_fmt = "rgb24"
        stream.set_display_rotation(degrees)
        for number in range(6):
            picture, saved = np.rot90(numbered_picture(number), -degrees // 90), io.BytesIO()
            Image.fromarray(picture).save(saved, "PNG", icc_profile=profile)
            packet = av.Packet(saved.getvalue())
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 30), True
            packet.pts = packet.dts = number
            container.mux(packet)
    assert_exact(open_clip(tmp_path / "v.mov"), 6)


def grainy(number, size):
    picture = numbered_picture(number, size)
    picture[60:] = np.random.default_rng(number).integers(0, 128, picture[60:].shape)
    return picture


VP9 = {"codec": "libvpx-vp9", "options": {"g": "12", "cpu-used": "8"}}
UNINDEXED = {
    "sound.mkv": {"options": B_FRAMES, "sound_s": 1},
    "v.webm": VP9,
    "browser.webm": VP9 | {"muxer_options": {"live": "1"}},
    "cues-first.mkv": {"muxer_options": {"reserve_index_space": "2000"}},
    "v.ts": {"options": OPEN_GOP, "sound_s": 1},
    "v.m2ts": {"options": B_FRAMES},
}


@pytest.mark.parametrize("name", UNINDEXED)
def test_pauses_are_no_damage_and_a_cut_inside_any_frame_is(tmp_path, name):
    times = np.cumsum(np.random.default_rng(0).choice([0.008, 0.033, 0.25, 3], 30))
    path = write_video(tmp_path / name, times=times, draw=grainy, **UNINDEXED[name])
    whole, clip = path.read_bytes(), open_clip(path)
    assert (len(clip), clip.problem) == (30, None)
    for packet in clip.index.packets[5::4]:
        path.write_bytes(whole[: packet["position"] + 21])
        assert "cut short" in open_clip(path).problem


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_transport_stream_that_is_cut_between_two_of_its_packets(tmp_path, codec):
    path = write_video(tmp_path / "v.ts", 30, codec=codec, draw=grainy, options={"bf": "0"})
    whole, start = path.read_bytes(), open_clip(path).index.packets["position"][20]
    path.write_bytes(whole[: start + 188])
    assert "cut short in its last frame" in open_clip(path).problem


@pytest.mark.parametrize("name", ["sound.mkv", "v.webm", "browser.webm"])
def test_damage_to_matroska_loses_no_frame_in_silence(tmp_path, name):
    path = write_video(tmp_path / name, 20, draw=grainy, **UNINDEXED[name])
    whole, chance, losses = path.read_bytes(), random.Random(0), 0
    for _ in range(40):
        path.write_bytes(damaged(whole, chance))
        with suppress(UserError):
            clip = open_clip(path)
            losses += len(clip) < 20
            assert clip.problem or len(clip) == 20
    assert losses > 5


def test_a_matroska_file_that_lost_only_its_cues_is_whole(tmp_path):
    path = write_video(tmp_path / "v.mkv")
    path.write_bytes(path.read_bytes()[:-5])
    assert open_clip(path).problem is None


def test_an_avi_with_b_frames_is_put_in_order_from_its_headers(tmp_path, monkeypatch):
    options = {"x264-params": "bframes=5:b-adapt=0:keyint=40:slices=3:crf=5"}
    path = write_video(tmp_path / "v.avi", COUNT, draw=grainy, options=options)
    sizes, decode = [], index.decode
    monkeypatch.setattr(
        index, "decode", lambda s, p: sizes.append(p.size if p else 0) or decode(s, p)
    )
    assert_exact(open_clip(path), COUNT)
    assert sum(sizes) < path.stat().st_size / 3


def test_opening_can_be_cancelled_and_then_caches_nothing(tmp_path, monkeypatch, home):
    path = write_video(tmp_path / "v.avi", COUNT, **KINDS["mpeg4.avi"])
    stop, decoded, decode = threading.Event(), [], index.decode
    monkeypatch.setattr(index, "_CACHED_FROM_BYTES", 0)
    monkeypatch.setattr(
        index, "decode", lambda s, p: stop.set() or decoded.append(1) or decode(s, p)
    )
    with pytest.raises(Cancelled):
        open_clip(path, stop)
    assert len(decoded) <= 2
    assert not list(home.glob("cache/indexes/*"))


@pytest.mark.parametrize("seed", range(3))
def test_abandoned_seeks_leave_the_reader_exact(tmp_path, seed):
    clip = open_clip(write_video(tmp_path / "v.mp4", COUNT, options=OPEN_GOP))
    chance, passed, abandoned = random.Random(seed), [], 0

    def passing(frame):
        passed.extend(shown([frame]))
        if chance.random() < 0.15:
            raise Cancelled

    with closing(clip.reader()) as reader:
        for number in np.cumsum(chance.choices([1, -1, 5, -5, 12, 31], k=150)) % COUNT:
            try:
                assert shown([reader.frame(number, passing)]) == [(number, number)]
            except Cancelled:
                abandoned += 1
    assert abandoned > 10
    assert all(number == drawn for number, drawn in passed)


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be moved there")
def test_a_rewritten_video_gives_no_more_frames_but_a_moved_one_does(tmp_path):
    path = write_video(tmp_path / "v.mp4", 30)
    clip = open_clip(path)
    begun = clip.frames()
    next(begun)
    path.rename(tmp_path / "moved.mp4")
    assert frame_number(next(begun).picture()) == 1
    write_video(path, 60)
    for frames in (begun, clip.frames()):
        with pytest.raises(UserError, match="has changed since it was opened"):
            next(frames)


def test_a_sound_track_that_appears_midway_through_a_broadcast_is_passed_over(tmp_path):
    silent = write_video(
        tmp_path / "a.ts", 250, draw=grainy, options={"crf": "8", "preset": "ultrafast"}
    )
    loud = write_video(tmp_path / "b.ts", 30, sound_s=1)
    path = tmp_path / "v.ts"
    path.write_bytes(silent.read_bytes() + loud.read_bytes() + silent.read_bytes())
    with av.open(str(path)) as container:
        assert not container.streams.audio
    numbers = [*range(250), *range(30), *range(250)]
    assert shown(open_clip(path).frames()) == list(enumerate(numbers))


@pytest.mark.parametrize("name", ["v.avi", "v.mkv", "v.mov"])
def test_tags_need_not_be_utf_8(tmp_path, name):
    def prepare(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "CafX"

    path = write_video(tmp_path / name, 6, codec="mpeg4", prepare=prepare)
    path.write_bytes(path.read_bytes().replace(b"CafX", b"Caf\xe9"))
    assert b"Caf\xe9" in path.read_bytes()
    assert_exact(open_clip(path), 6)
