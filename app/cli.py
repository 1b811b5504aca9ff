"""The command line: pick a command, run it, and turn a user's mistake into one line."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from app.commands import COMMANDS, DEFAULT_COMMAND
from core.errors import UserError, describe

PROGRAM = "adaptivepose"
FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"{self.prog}: {message} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that ``argv`` names, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(words)
    except (UserError, OSError) as error:
        print(f"{PROGRAM}: {describe(error)}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print(f"{PROGRAM}: interrupted", file=sys.stderr)
        return INTERRUPTED


def _run(words: list[str]) -> int:
    if words and words[0] in COMMANDS:
        name = words.pop(0)
        summary = COMMANDS[name].summary
        parser = _Parser(f"{PROGRAM} {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    else:
        name, parser = DEFAULT_COMMAND, _top_parser()
        if words and not words[0].startswith("-"):
            parser.error(
                f"{words[0]!r} is not a command: use one of {', '.join(COMMANDS)}, "
                "or open a video with --source"
            )
    command = importlib.import_module(f"app.commands.{COMMANDS[name].module}")
    command.add_arguments(parser)
    return int(command.run(parser.parse_args(words)))


def _top_parser() -> _Parser:
    listing = "\n".join(f"  {name:8}{command.summary}" for name, command in COMMANDS.items())
    return _Parser(
        PROGRAM,
        usage="%(prog)s [COMMAND] [options]",
        description="Track people's poses in webcam and recorded video.\n\n"
        f"commands, each with a --help of its own:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
