"""``export``: a video's results, with the window's edits and settings, in any format."""

import argparse
import math
import threading
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

from app.commands import options
from app.terminal import counted, progress_bar, say, stop_on_interrupt
from core.analysis.settings import Settings
from core.errors import Cancelled, UserError
from core.export.formats import FORMATS, check_output, export
lazy from app.runs import analyse_clip, missing_repairs, open_results
lazy from app.window.overlay import Layers
lazy from app.window.scenes import Look, overlay_painter
lazy from app.window.startup import start_qt
lazy from core.analysis import measures
lazy from core.analysis.edits import END
lazy from core.analysis.measures import ANGLE_JOINTS, require_joints
lazy from core.analysis.view import Analysis
lazy from core.analysis.workbench import Workbench
lazy from core.export.job import Job
lazy from core.inference import models
lazy from core.inference.estimator import Estimator
lazy from core.store import Store
lazy from core.video.frame import Frame, Picture
lazy from core.video.sources import clip_path, is_live, open_clip

_LAYERS = ("skeleton", "labels", "centers", "parts", "boxes", "angles", "trails")
_HALF_A_MICROSECOND = 5e-7
"""A time copied from the CSV is rounded by up to this much."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, a picture, a folder, demo or a .sqlite file")
    action = parser.add_mutually_exclusive_group(required=True).add_argument
    action("-o", "--output", type=Path, metavar="PATH", help="the file; for openpose, a folder")
    action("--list", action="store_true", help="only list the people, with their IDs and times")
    add("--format", choices=FORMATS, metavar="NAME", help=f"one of {', '.join(FORMATS)}")
    add("--person", action="append", metavar="WHO", help="a name or an ID; repeat it for several")
    add("--start", type=_seconds, default=0, metavar="SECONDS", help="leave out earlier frames")
    add("--end", type=_seconds, default=math.inf, metavar="SECONDS", help="leave out later frames")
    add("--details", action="store_true", help="add names, and what was measured, filled or edited")

    add = parser.add_argument_group("filters (default: as last set in the window)").add_argument
    switch = argparse.BooleanOptionalAction
    add("--mend-flips", action=switch, help="mend brief exchanges of left and right")
    add("--smooth", action=switch, help="smooth with zero lag")
    add("--cutoff", type=float, dest="cutoff_hz", metavar="HZ", help="the fastest motion to keep")
    add("--fill-gaps", type=float, dest="max_gap_s", metavar="SECONDS", help="up to this long")
    add("--slow-motion", type=float, metavar="FACTOR", help="8 if 240 frames/s play at 30")

    group = parser.add_argument_group("scale (default: as last set in the window)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--metres-per-pixel", type=float, metavar="METRES")
    line = ("X1", "Y1", "X2", "Y2", "METRES")
    add("--line", type=float, nargs=5, metavar=line, help="two points and the length between them")
    add("--height", type=float, metavar="METRES", help="of the first --person, or the only one")

    add = parser.add_argument_group("mp4").add_argument
    add("--draw", nargs="+", choices=_LAYERS, metavar="LAYER", help=f"of {', '.join(_LAYERS)}")
    add("--angles", nargs="+", metavar="ANGLE", help="draw these, such as left_knee or trunk")
    options.add_threshold_option(parser)
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    if is_live(args.source):
        raise UserError("export reads files: use track for a camera or a stream")
    source = clip_path(args.source)
    _settings(args, Settings())
    if args.output:
        args.format = args.format or _format_of(args.output)
        _check_options(args)
        check_output(args.format, args.output, source)
    try:
        with stop_on_interrupt() as stop, _open(source, args, stop) as store:
            job = _job(store, args, stop)
            if args.list:
                _list_people(job)
            else:
                _write(job, args)
            if not (store.finished or store.live):
                raise UserError(f"Only the first {store.next_frame:,} frames have been analysed")
            if store.problem:
                raise UserError(store.problem)
    except Cancelled:
        raise KeyboardInterrupt from None
    return 0


def _format_of(output: Path) -> str:
    for name, kind in FORMATS.items():
        if kind.suffix and kind.suffix == output.suffix.lower():
            return name
    raise UserError(f"Choose a --format for {output}: {', '.join(FORMATS)}")


def _check_options(args: argparse.Namespace) -> None:
    if args.end < args.start:
        raise UserError("--end is before --start")
    if (args.draw or args.angles) and args.format != "mp4":
        raise UserError("--draw and --angles are for --format mp4")
    if args.details and not FORMATS[args.format].has_details:
        names = (name for name, kind in FORMATS.items() if kind.has_details)
        raise UserError(f"--details is for the formats {', '.join(names)}")


def _open(source: Path, args: argparse.Namespace, stop: threading.Event) -> Store:
    """The results, after analysing whatever they lack."""
    if source.suffix.lower() == ".sqlite":
        return Store(source)
    clip, choice = open_clip(source, stop), options.model_choice(args)

    def get_estimator() -> Estimator:
        say(f"{clip.name} has no finished results with this model and threshold: analysing it")
        return models.load_estimator(choice)

    store = open_results(clip, choice, args.threshold)
    try:
        if notice := missing_repairs(clip, store):
            say(notice)
        with progress_bar(clip.name) as show:
            show(total=len(clip))
            analyse_clip(
                clip, store, get_estimator, lambda done: show(completed=done.frame.index), stop
            )
        if not store.finished:
            raise Cancelled
    except BaseException:
        store.close()
        raise
    return store


def _job(store: Store, args: argparse.Namespace, stop: threading.Event) -> Job:
    analysis = Workbench(store).analysis
    analysis = analysis.with_settings(_settings(args, analysis.settings))
    people = args.person and [id_ for who in args.person for id_ in _find(analysis, who)]
    frames, times = analysis.recording.frames, analysis.recording.times
    inside = frames[
        (times >= args.start - _HALF_A_MICROSECOND) & (times <= args.end + _HALF_A_MICROSECOND)
    ]
    if not len(inside):
        raise UserError(f"No frame is in that range: the last is at {times.max(initial=0):.2f} s")
    first, last = (
        int(inside[0]) if args.start else 0,
        int(inside[-1]) if args.end < math.inf else END,
    )
    job = Job.of(store, analysis, people=people, first=first, last=last, cancel=stop)

    scale = analysis.settings.metres_per_pixel
    if args.line:
        scale = measures.scale_from_line(args.line[:2], args.line[2:4], args.line[4])
    elif args.height is not None:
        if not people and len(job.labels) != 1:
            raise UserError("Say whose --height that is with --person (--list shows the people)")
        scale = measures.scale_from_height(analysis, next(iter(people or job.labels)), args.height)
    analysis = analysis.with_settings(replace(analysis.settings, metres_per_pixel=scale))
    return replace(job, analysis=analysis, details=args.details)


def _settings(args: argparse.Namespace, stored: Settings) -> Settings:
    given = {field.name: getattr(args, field.name) for field in fields(Settings)}
    if args.cutoff_hz is not None and args.smooth is None:
        given["smooth"] = True
    return replace(stored, **{name: value for name, value in given.items() if value is not None})


def _find(analysis: Analysis, who: str) -> list[int]:
    """Everybody with this name, or the person with this ID."""
    people = analysis.people
    named = [id_ for id_ in people if people[id_].name.casefold() == who.casefold()]
    numbered = [id_ for id_ in people if who in (str(id_), f"id:{id_}")]
    if named and numbered and named != numbered:
        raise UserError(f"{who} is both a name and an ID: say id:{named[0]} or id:{numbered[0]}")
    if not (named or numbered):
        raise UserError(f"Nobody has the name or ID {who!r} (--list shows the people)")
    return named or numbered


def _list_people(job: Job) -> None:
    recording = job.analysis.recording
    print(f"{'ID':>5} {'from_s':>9} {'to_s':>9} {'frames':>8}  name")
    for person in (job.analysis.people[id_] for id_ in job.labels):
        start, end = recording.times[recording.frames.searchsorted(person.frames[[0, -1]])]
        print(f"{person.id:5} {start:9.2f} {end:9.2f} {len(person.frames):8}  {person.name}")


def _write(job: Job, args: argparse.Namespace) -> None:
    if args.format == "mp4":
        job = replace(job, draw=_painter(job, args))
    with progress_bar(args.output.name) as show:
        job = replace(job, progress=lambda done: show(completed=done, total=1))
        export(args.format, job, args.output)
    people = counted(len(job.labels), "person", "people")
    print(f"{args.output}: {counted(len(job.frames), 'frame')}, {people}")


def _painter(job: Job, args: argparse.Namespace) -> Callable[[Frame], Picture]:
    start_qt(display=False)
    look = Look(Layers(**{name: name in args.draw for name in _LAYERS}) if args.draw else Layers())
    if args.angles:
        known = {name.removesuffix("_angle"): name for name in ANGLE_JOINTS}
        if unknown := [name for name in args.angles if name not in known]:
            raise UserError(f"{unknown[0]!r} is not an angle: use {', '.join(known)}")
        look = Look(replace(look.layers, angles=True), tuple(known[name] for name in args.angles))
    if look.layers.angles:
        require_joints(job.analysis, "Drawing angles")
    return overlay_painter(job.analysis, look, job.people)


def _seconds(text: str) -> float:
    return options.number(text, 0, 1e9)
