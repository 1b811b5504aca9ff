import itertools

import pytest

from benchmarks.motion import store_of
from core.analysis.workbench import Workbench


@pytest.fixture
def bench_of(tmp_path):
    """Makes a workbench on a new results file that holds a recording."""
    stores, numbers = [], itertools.count()

    def make(recording, **settings):
        stores.append(store_of(recording, tmp_path / f"{next(numbers)}.sqlite"))
        stores[-1].write("settings", settings)
        return Workbench(stores[-1])

    yield make
    for store in stores:
        store.close()
