"""The table of formats, and the one way to write any of them."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from core.atomic import atomic
from core.errors import UserError, needs_joints
lazy from core.export.job import Job
lazy from core.video.sources import CLIP_SUFFIXES


@dataclass(frozen=True)
class Format:
    title: str
    suffix: str
    """Empty for a format that is a folder of files."""
    writer: str
    """In this package, as "module:function". It is imported only when used."""
    needs_joints: bool = True
    needs_scale: bool = False
    needs_video: bool = False
    one_person: bool = False
    has_details: bool = False
    """Whether ``Job.details`` changes it."""

    def refusal(self, job: Job) -> str | None:
        """Why this format cannot be written for a job, if it cannot."""
        if self.needs_joints and not job.analysis.has_joints:
            return needs_joints(self.title)
        if self.needs_scale and not job.analysis.settings.metres_per_pixel:
            return f"{self.title} is in metres: set a scale from a line or a person's height first"
        if self.needs_video and not (job.source and job.source.exists()):
            where = f"is no longer at {job.source}" if job.source else "was not recorded"
            return f"{self.title} needs the video, which {where}"
        if self.one_person and len(job.labels) > 1:
            ids = ", ".join(map(str, list(job.labels)[:10]))
            return f"{self.title} holds one person: choose one of the {len(job.labels)} (IDs {ids})"
        return None


FORMATS = {
    "csv": Format("CSV", ".csv", "poses_csv:write", needs_joints=False, has_details=True),
    "csv-semicolon": Format(
        "CSV with semicolons and decimal commas",
        ".csv",
        "poses_csv:write_spreadsheet",
        needs_joints=False,
        has_details=True,
    ),
    "angles": Format("Angles and speeds CSV", ".csv", "angles_csv:write", has_details=True),
    "angles-semicolon": Format(
        "Angles and speeds CSV with semicolons and decimal commas",
        ".csv",
        "angles_csv:write_spreadsheet",
        has_details=True,
    ),
    "dlc": Format("DeepLabCut CSV", ".csv", "deeplabcut:write"),
    "sleap": Format("SLEAP CSV", ".csv", "sleap:write"),
    "openpose": Format("OpenPose JSON", "", "openpose:write"),
    "coco": Format("COCO results", ".json", "coco:write", needs_joints=False),
    "mot": Format("MOTChallenge", ".txt", "mot:write", needs_joints=False),
    "trc": Format("OpenSim TRC", ".trc", "trc:write", needs_scale=True, one_person=True),
    "mp4": Format(
        "MP4 with the overlay", ".mp4", "mp4:write", needs_joints=False, needs_video=True
    ),
}


def export(name: str, job: Job, output: Path) -> None:
    """Write one of ``FORMATS``. After UserError or Cancelled, ``output`` is as it was."""
    kind = FORMATS[name]
    if refusal := kind.refusal(job):
        raise UserError(refusal)
    if job.people is not None and (unknown := set(job.people) - set(job.analysis.people)):
        raise UserError(f"Nobody has the ID {min(unknown)}")
    if not len(job.frames):
        raise UserError("No frame in that range has been analysed")
    check_output(name, output, job.source, job.results)
    with atomic(output) as draft:
        resolve_name(f"core.export.{kind.writer}")(job, draft)
        job.report(1)


def check_output(name: str, output: Path, *sources: Path | None) -> None:
    """Refuse a place that cannot be written, or where writing would destroy something else."""
    kind, exists = FORMATS[name], output.exists()
    if not output.parent.is_dir():
        raise UserError(f"Cannot write {output}: there is no folder {output.parent}")
    for source in (each for each in sources if exists and each and each.exists()):
        among_pictures = source.samefile(output.resolve().parent)
        if source.samefile(output) or (among_pictures and output.suffix != kind.suffix):
            raise UserError(f"Refusing to overwrite {output}: the export is made from it")
    if output.suffix.lower() in CLIP_SUFFIXES - {kind.suffix}:
        raise UserError(f"Cannot write {output}: {kind.title} is not a {output.suffix} file")
    if not exists:
        return
    if kind.suffix:
        if output.is_dir():
            raise UserError(f"Cannot write {output}: it is a folder")
    elif not (
        output.is_dir() and all(f.name.endswith("_keypoints.json") for f in output.iterdir())
    ):
        raise UserError(f"Cannot write {output}: give a new or empty folder for this format")
