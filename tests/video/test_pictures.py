import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from core.errors import UserError
from core.video.sources import open_clip
from tests.helpers import SIZE, frame_number, numbered_picture


def save(path, picture):
    path.write_bytes(cv2.imencode(path.suffix, picture)[1])
    return path


def test_a_folder_is_a_video_in_natural_order(tmp_path):
    for number in range(12):
        save(tmp_path / f"帧 {number}.PNG", numbered_picture(number))
    (tmp_path / "._帧 0.PNG").write_text("macOS leaves these")
    (tmp_path / "notes.txt").write_text("notes")
    clip = open_clip(tmp_path)
    assert [frame_number(frame.picture()) for frame in clip.frames()] == list(range(12))
    assert frame_number(clip.reader().frame(10).picture()) == 10
    assert (clip.size, clip.stills, clip.problem) == (SIZE, False, None)
    assert clip.frame_rate == pytest.approx(30)


def test_pictures_of_several_sizes_are_stills_in_their_own_pixels(tmp_path):
    sizes = [SIZE, (120, 300)]
    for number, size in enumerate(sizes):
        save(tmp_path / f"{number}.jpg", numbered_picture(number, size))
    clip = open_clip(tmp_path)
    assert clip.stills
    assert [frame.size for frame in clip.frames()] == sizes


def test_unrelated_photos_from_one_camera_are_stills(tmp_path):
    for number in range(4):
        scene = np.random.default_rng(number).integers(0, 255, (4, 4, 3), np.uint8)
        save(tmp_path / f"{number}.jpg", cv2.resize(scene, SIZE, interpolation=cv2.INTER_NEAREST))
    assert open_clip(tmp_path).stills
    assert open_clip(tmp_path / "0.jpg").stills


def test_a_phone_photo_is_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(numbered_picture(77))).save(tmp_path / "photo.jpg", exif=exif)
    clip = open_clip(tmp_path / "photo.jpg")
    [frame] = clip.frames()
    assert (clip.size, frame.size, frame_number(frame.picture())) == (SIZE, SIZE, 77)


@pytest.mark.parametrize(
    "convert",
    [
        lambda picture: picture.astype(np.uint16) * 257,
        lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY),
        lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA),
    ],
)
def test_deep_grey_and_transparent_pictures(tmp_path, convert):
    [frame] = open_clip(save(tmp_path / "p.png", convert(numbered_picture(9)))).frames()
    assert (frame.picture().shape, frame_number(frame.picture())) == ((96, 160, 3), 9)


def test_a_damaged_picture_is_named_and_the_others_keep_their_numbers(tmp_path):
    for number in range(3):
        save(tmp_path / f"{number}.png", numbered_picture(number))
    before = open_clip(tmp_path).identity
    (tmp_path / "1.png").write_bytes(b"")
    clip = open_clip(tmp_path)
    assert "1.png" in clip.problem
    assert [frame.index for frame in clip.frames()] == [0, 2]
    assert clip.reader().frame(1).index == 0
    assert clip.identity != before


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    data = bytearray(save(tmp_path / "p.png", numbered_picture(0)).read_bytes())
    struct.pack_into(">II", data, 16, side, side)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    (tmp_path / "p.png").write_bytes(data)
    with pytest.raises(UserError, match="limit"):
        open_clip(tmp_path / "p.png")


def test_a_picture_that_is_edited_while_its_folder_is_open_is_refused(tmp_path):
    paths = [save(tmp_path / f"{number}.png", numbered_picture(number)) for number in range(3)]
    clip = open_clip(tmp_path)
    save(paths[1], numbered_picture(7, (120, 300)))
    assert frame_number(clip.frame(0).picture()) == 0
    with pytest.raises(UserError, match=r"1\.png has changed since it was opened"):
        list(clip.frames())
