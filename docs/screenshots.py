"""Retakes the pictures in docs/images, from the demo clip: ``python -m docs.screenshots``."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageQt
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu, QWidget

from app.window.desk import Desk
from app.window.main_window import MainWindow
from benchmarks import window_rig as rig
from core.inference.estimator import ModelChoice

SIZE = (1200, 820)


def picture_of(widget: QWidget) -> Image.Image:
    rig.run_for(0.7)
    return ImageQt.fromqpixmap(widget.grab()).convert("RGB")


def save(picture: Image.Image, path: Path) -> None:
    if path.suffix == ".png":
        palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=4)
        picture.quantize(palette=palette).save(path, optimize=True)
    else:
        picture.save(path, quality=80, optimize=True)


def follow_the_walker(window: MainWindow) -> None:
    """Choose whoever moves furthest across the picture, and stop in mid-stride."""
    desk, results = window.desk, window.desk.results
    assert results.analysis
    centers = results.analysis.recording.poses.centers
    walker = max(results.summary.people.values(), key=lambda p: np.ptp(centers[p.rows, 0]))
    results.edit(lambda bench: bench.rename(walker.id, "Walker"))
    results.choose(walker.id)
    rig.run_until(lambda: window.workspace.plot.series)
    knee = window.workspace.plot.series[0]
    stride = slice(len(knee.frames) * 3 // 5, len(knee.frames) * 7 // 10)
    desk.player.pause()
    desk.player.seek(knee.frames[stride][np.nan_to_num(knee.values[stride], nan=180).argmin()])
    rig.run_until(lambda: results.settled and desk.player.settled)


def take(window: MainWindow, folder: Path) -> None:
    window.view.set_theme("dark")
    window.desk.player.looping = False
    window.desk.open("demo")
    rig.run_until_analysed(window.desk)
    follow_the_walker(window)
    window.view.layers["angles"].trigger()
    save(picture_of(window), folder / "window.png")

    window.view.set_theme("light")
    for layer in ("parts", "centers", "trails"):
        window.view.layers[layer].trigger()
    scene, menu = picture_of(window), window.repairs.swap.menu()
    assert isinstance(menu, QMenu)
    menu.popup(QPoint())
    button = next(
        each for each in window.repairs.swap.associatedObjects() if each.inherits("QToolButton")
    )
    assert isinstance(button, QWidget)
    corner = button.mapTo(window, button.rect().bottomRight())
    scene.paste(picture_of(menu), (corner.x() - menu.width(), corner.y()))
    menu.close()
    save(scene, folder / "repair.jpg")

    window.exports.export.trigger()
    assert window.exports.dialog
    window.exports.dialog.format.setCurrentIndex(window.exports.dialog.format.findData("angles"))
    window.exports.dialog.path.setText("demo-angles.csv")
    save(picture_of(window.exports.dialog), folder / "export.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="lite")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("images"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    with rig.scratch_home(), rig.window_on(partial(Desk, ModelChoice(args.model)), SIZE) as window:
        take(window, args.output)


if __name__ == "__main__":
    main()
