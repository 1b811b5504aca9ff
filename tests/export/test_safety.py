import errno
import threading
from pathlib import Path

import numpy as np
import pytest

from benchmarks.motion import recording_of, walker
from core.analysis.settings import Settings
from core.analysis.view import BLOCK, Analysis
from core.atomic import atomic
from core.errors import Cancelled, UserError
from core.export.formats import FORMATS, export
from core.export.job import Job

TIMES = np.arange(BLOCK + 10) / 30
ANALYSIS = Analysis(recording_of(TIMES, walker(TIMES)), settings=Settings(metres_per_pixel=0.01))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "mp4"])
def test_progress_rises_to_one_and_cancelling_leaves_the_old_output(tmp_path, name):
    output, shares = tmp_path / "résultat 结果", []
    export(name, Job(ANALYSIS, first=BLOCK - 3, progress=shares.append), output)
    assert shares == [0, 3 / 13, 1]
    before, cancel = contents(tmp_path), threading.Event()
    with pytest.raises(Cancelled):
        export(name, Job(ANALYSIS, progress=lambda _: cancel.set(), cancel=cancel), output)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("role", ["source", "results"])
@pytest.mark.parametrize("alias", [None, Path.symlink_to, Path.hardlink_to])
def test_no_export_overwrites_what_it_is_made_from(tmp_path, role, alias):
    output = source = tmp_path / "run.mp4"
    source.write_bytes(b"precious")
    if alias:
        alias(output := tmp_path / "other.csv", source)
    with pytest.raises(UserError, match="made from it"):
        export("csv", Job(ANALYSIS, **{role: source}), output)
    assert source.read_bytes() == b"precious"


def test_a_folder_of_pictures_can_take_an_export_but_lose_no_picture(tmp_path):
    (tmp_path / "1.png").write_bytes(b"precious")
    job = Job(ANALYSIS, last=1, source=tmp_path)
    for _ in range(2):
        export("csv", job, tmp_path / "out.csv")
    with pytest.raises(UserError, match="made from it"):
        export("csv", job, tmp_path / "1.png")


def test_a_folder_is_replaced_only_if_it_holds_just_an_earlier_export(tmp_path):
    export("openpose", Job(ANALYSIS, last=5), tmp_path / "out")
    export("openpose", Job(ANALYSIS, last=1), tmp_path / "out")
    assert len(contents(tmp_path)) == 3
    (tmp_path / "out" / "notes.txt").write_text("precious")
    before = contents(tmp_path)
    with pytest.raises(UserError, match="new or empty folder"):
        export("openpose", Job(ANALYSIS, last=1), tmp_path / "out")
    assert contents(tmp_path) == before


def test_a_full_disk_is_one_line_and_leaves_the_old_file(tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("old")
    with pytest.raises(UserError, match=r"out\.csv: No space left"), atomic(output) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(tmp_path) == {output: b"old"}


@pytest.mark.parametrize(("output", "reason"), [("no/out.csv", "no folder"), (".", "is a folder")])
def test_a_place_that_cannot_be_written_is_named(tmp_path, output, reason):
    with pytest.raises(UserError, match=reason):
        export("csv", Job(ANALYSIS), tmp_path / output)
