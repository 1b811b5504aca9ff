"""Wears the real window out, watching memory and threads.

python -m benchmarks.endurance actions [--count 2000] [--seed 0]
python -m benchmarks.endurance live [--minutes 30]
"""

import argparse
import faulthandler
import gc
import random
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from app.window.desk import Desk
from app.window.main_window import MainWindow
from app.window.theme import THEME_CHOICES
from benchmarks import window_rig as rig
from core.inference.estimator import ModelChoice

_HANG_S = 120
_ACTIONS_A_WINDOW = 250


class Monkey:
    """Does at random what a user can do, without waiting for the window to catch up."""

    def __init__(
        self, seed: int, sources: Sequence[str], choices: Sequence[ModelChoice], folder: Path
    ) -> None:
        self.done: Counter[str] = Counter()
        """How often each kind of action was possible, and so was done."""
        self._chance = random.Random(seed)
        self._sources, self._choices, self._folder = sources, choices, folder
        self._weights: dict[Callable[[MainWindow], object], int] = {
            self.seek: 16,
            self.play: 14,
            self.choose: 12,
            self.edit: 18,
            self.undo: 8,
            self.adjust: 6,
            self.restyle: 8,
            self.export: 4,
            self.record: 3,
            self.switch_source: 4,
            self.switch_model: 2,
        }

    def use(self, window: MainWindow, count: int) -> None:
        """Stops after ``count`` actions, with whatever they started still going."""
        self.switch_source(window)
        goal = self.done.total() + count
        while self.done.total() < goal:
            [act] = self._chance.choices(list(self._weights), list(self._weights.values()))
            if act(window) is not False:
                self.done[act.__name__] += 1
            rig.run_for(self._chance.choice((0, 0, 0.005, 0.02, 0.1)))

    def seek(self, window: MainWindow) -> bool:
        player = window.desk.player
        if player.clip:
            player.seek(self._chance.randrange(len(player.clip)))
        return player.clip is not None

    def play(self, window: MainWindow) -> bool:
        keys = [each for group in window.workspace.transport.groups for each in group]
        return self._trigger([*keys, window.repairs.next_doubt, window.repairs.previous_doubt])

    def choose(self, window: MainWindow) -> bool:
        people = list(window.desk.results.summary.people)
        window.desk.results.choose(self._chance.choice([*people * 4, None]))
        return bool(people)

    def edit(self, window: MainWindow) -> bool:
        repairs, results, chance = window.repairs, window.desk.results, self._chance
        if (person := results.chosen) is None:
            return False
        if chance.random() < 0.15:
            results.edit(lambda bench: bench.rename(person, chance.choice(("=1+1", "<b>&", ""))))
        elif chance.random() < 0.2 and window.desk.player.clip:
            place = chance.choice([None, (chance.uniform(0, 99), chance.uniform(0, 99))])
            repairs.move_joint(person, chance.randrange(17), place)
        else:
            return self._trigger(repairs.of_person[1:])
        return True

    def undo(self, window: MainWindow) -> bool:
        return self._trigger([window.repairs.undo, window.repairs.redo])

    def adjust(self, window: MainWindow) -> None:
        panel, measures = window.workspace.measure, window.workspace.plot.measure
        self._chance.choice(list(panel.numbers.values())).setValue(self._chance.uniform(0, 9))
        self._chance.choice(list(panel.switches.values())).click()
        if measures.count():
            measures.setCurrentIndex(self._chance.randrange(measures.count()))

    def restyle(self, window: MainWindow) -> None:
        self._trigger([*window.view.layers.values(), window.view.mirror])
        if self._chance.random() < 0.2:
            window.resize(self._chance.randint(700, 1500), self._chance.randint(500, 1000))
        if self._chance.random() < 0.03:
            window.view.set_theme(self._chance.choice(THEME_CHOICES))

    def export(self, window: MainWindow) -> bool:
        window.exports.export.trigger()
        rig.run_until(lambda: not window.exports.loading)
        if (dialog := window.exports.dialog) is None:
            return False
        dialog.format.setCurrentIndex(self._chance.randrange(dialog.format.count()))
        dialog.path.setText(str(self._new_file(dialog.output.suffix)))
        dialog.partial.setChecked(True)
        dialog.start_button.click()
        rig.run_for(self._chance.choice((0, 0.05, 0.3)))
        if window.exports.dialog:
            dialog.reject()
        rig.run_until(lambda: window.exports.dialog is None)
        return True

    def record(self, window: MainWindow) -> bool:
        if not window.sources.record.isEnabled():
            return False
        if window.desk.recording:
            window.desk.stop_recording()
        else:
            window.desk.start_recording(self._new_file(".mkv"))
        return True

    def switch_source(self, window: MainWindow) -> None:
        if self._chance.random() < 0.1:
            window.desk.close_source()
        window.desk.open(self._chance.choice(self._sources))

    def switch_model(self, window: MainWindow) -> None:
        threshold = self._chance.choice((0.3, 0.35, 0.4, 0.45))
        window.desk.use_model(self._chance.choice(self._choices), threshold)

    def _new_file(self, suffix: str) -> Path:
        return self._folder / f"output-{self.done.total()}{suffix}"

    def _trigger(self, actions: Sequence[QAction]) -> bool:
        enabled = [each for each in actions if each.isEnabled()]
        if not enabled:
            return False
        action = self._chance.choice(enabled)
        if isinstance(menu := action.menu(), QMenu):
            menu.aboutToShow.emit()
            return self._trigger(menu.actions())
        action.trigger()
        return True


def actions(args: argparse.Namespace, home: Path) -> None:
    small = rig.write_demo(home / "small.mp4", (480, 360), 300)
    tall = rig.write_demo(home / "tall.mkv", (360, 480), 40)
    sources = ["demo", str(small), str(tall), f"{rig.CAMERA}{small}", str(home / "missing.mp4")]
    choice = ModelChoice(args.model)
    choices = [choice, choice, replace(choice, quality="fast"), ModelChoice("dpm")]
    monkey = Monkey(args.seed, sources, choices, home)
    while (left := args.count - monkey.done.total()) > 0:
        with rig.window_on(partial(Desk, choice, opener=rig.open_or_loop)) as window:
            faulthandler.dump_traceback_later(_HANG_S * 5, exit=True)
            monkey.use(window, min(left, _ACTIONS_A_WINDOW))
        del window
        rig.run_for(0.2)
        gc.collect()
        _report(f"{monkey.done.total()} actions, window closed")
    print(", ".join(f"{name} {count}" for name, count in monkey.done.most_common()))


def live(args: argparse.Namespace, home: Path) -> None:
    clip = rig.write_demo(home / "720p.mp4", (1280, 720), 150)
    with rig.window_on(partial(Desk, ModelChoice(args.model), opener=rig.open_or_loop)) as window:
        desk, start = window.desk, time.monotonic()
        desk.open(f"{rig.CAMERA}{clip}")
        rig.run_until(lambda: desk.live and desk.live.tracking and desk.screen.shot)
        for _ in range(10):
            faulthandler.dump_traceback_later(6 * args.minutes + _HANG_S, exit=True)
            rig.run_for(6 * args.minutes)
            assert desk.screen.shot
            frames = f"frame {desk.screen.shot.frame.index}, {desk.screen.dropped} dropped"
            _report(f"{(time.monotonic() - start) / 60:.1f} min, {frames}")


def _report(title: str) -> None:
    process = psutil.Process()
    threads = f"{threading.active_count()} Python threads, {process.num_threads()} in all"
    print(f"{title}: {process.memory_info().rss / 1e6:.0f} MB, {threads}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("actions", "live"))
    parser.add_argument("--model", default="lite")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=30)
    args, errors = parser.parse_args(), []

    def note(error: BaseException | None) -> None:
        errors.append(traceback.format_exception_only(error))
        traceback.print_exception(error)

    sys.excepthook = lambda _kind, error, _trace: note(error)
    threading.excepthook = lambda raised: note(raised.exc_value)
    faulthandler.enable()
    with rig.scratch_home() as home:
        (actions if args.part == "actions" else live)(args, home)
    leaked = [each.name for each in threading.enumerate() if each is not threading.main_thread()]
    print(f"{len(errors)} errors; threads left: {', '.join(leaked) or 'none'}")
    return int(bool(errors or leaked))


if __name__ == "__main__":
    raise SystemExit(main())
