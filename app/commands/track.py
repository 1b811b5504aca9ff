"""``track``: videos, or a live source, to CSV with no display."""

import argparse
import itertools
from pathlib import Path

from app.commands import options
from core.errors import UserError
lazy from app.batch.job import Job
lazy from app.batch.live import track_live
lazy from app.batch.plan import find_clips, videos_under
lazy from app.batch.run import track_many, track_one
lazy from core.video.sources import clip_path, is_live, open_live

_LONGEST_S = 7 * 24 * 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="videos, pictures or folders; or one camera number or stream URL; or demo",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="the CSV, or a folder for several (default: a new file in the current folder)",
    )
    options.add_threshold_option(parser)
    options.add_model_options(parser)
    many = parser.add_argument_group("many videos").add_mutually_exclusive_group()
    many.add_argument(
        "--workers",
        type=options.positive,
        default=1,
        metavar="N",
        help="track N videos at once, sharing out this machine's cores or GPUs",
    )
    many.add_argument("--scheduler", metavar="ADDRESS", help="send the videos to a Dask cluster")
    live = parser.add_argument_group("cameras and streams")
    live.add_argument(
        "--record",
        type=Path,
        metavar="VIDEO",
        help="also save the pictures to a new .mkv or .mp4 file, which the CSV lines up with",
    )
    live.add_argument(
        "--duration", type=_seconds, metavar="SECONDS", help="finish by itself, without Ctrl-C"
    )


def run(args: argparse.Namespace) -> int:
    if not any(map(is_live, args.sources)):
        if args.record or args.duration:
            raise UserError("--record and --duration are for cameras and streams, not for files")
        return _track_files(args)
    if len(args.sources) > 1 or args.scheduler or args.workers > 1:
        raise UserError("A camera or a stream is tracked by itself, and on this machine")
    return _track_live(args)


def _track_files(args: argparse.Namespace) -> int:
    paths = [clip_path(source) for source in args.sources]
    choice = options.model_choice(args)
    entries = find_clips(paths)
    names_csv = args.output and args.output.lower().endswith(".csv") and not _is_folder(args.output)
    if len(entries) == 1 and names_csv:
        source = entries[0].source if paths[0].is_dir() else paths[0]
        return track_one(Job(source, Path(args.output), choice, args.threshold), args.scheduler)
    if names_csv:
        raise UserError(f"There are {len(entries)} videos: --output must be a folder, not a CSV")
    several = len(paths) > 1 or (paths[0].is_dir() and videos_under(paths[0]))
    if several or _is_folder(args.output):
        folder = Path(args.output or ".")
        return track_many(entries, folder, choice, args.threshold, args.workers, args.scheduler)
    output = Path(args.output) if args.output else _new_file(Path(), entries[0].source.stem)
    return track_one(Job(paths[0], output, choice, args.threshold), args.scheduler)


def _track_live(args: argparse.Namespace) -> int:
    if args.output and not _is_folder(args.output):
        output = Path(args.output)
    else:
        output = _new_file(Path(args.output or "."), args.record.stem if args.record else "live")
    source, choice = open_live(args.sources[0]), options.model_choice(args)
    return track_live(source, output, choice, args.threshold, args.record, args.duration)


def _is_folder(output: str | None) -> bool:
    return output is not None and (output.endswith(("/", "\\")) or Path(output).is_dir())


def _new_file(folder: Path, stem: str) -> Path:
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (folder / f"{stem}{ending}.csv" for ending in endings)
    return next(path for path in paths if not path.exists())


def _seconds(text: str) -> float:
    return options.number(text, 0.001, _LONGEST_S)
