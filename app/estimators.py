"""Loaded models, kept from one source to the next."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from core.inference import models
from core.inference.estimator import Estimator, ModelChoice


class Estimators:
    """Lends each estimator to one thread at a time, and loads another when all are out."""

    def __init__(self, load: Callable[[ModelChoice], Estimator]) -> None:
        self._load = load
        self._idle: list[tuple[tuple[ModelChoice, str], Estimator]] = []
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, choice: ModelChoice) -> Iterator[Estimator]:
        """This may load a model: keep it off the window's thread.

        One whose file has changed is loaded again, as results are filed by the file's content.
        """
        key = choice, models.fingerprint(choice)
        with self._lock:
            self._idle = [each for each in self._idle if each[0] == key]
            estimator = self._idle.pop()[1] if self._idle else None
        estimator = estimator or self._load(choice)
        yield estimator
        with self._lock:
            self._idle.append((key, estimator))
