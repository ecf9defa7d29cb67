"""A quick form of benchmarks/year_of_sync.py, with every limit scaled down."""

import time

import pytest

from benchmarks.harness import RecordingDataHub
from benchmarks.year_of_sync import Simulation
from metadata_assets.defs import run_storage
from metadata_assets.pipeline import windows
from metadata_assets.store import upkeep


@pytest.mark.slow
def test_nothing_grows_in_the_second_half_of_a_year(tmp_path, monkeypatch):
    monkeypatch.setattr(run_storage, "RUNS_KEPT", 1)
    monkeypatch.setattr(run_storage, "TRIM_IN_BATCHES_OF", 1)
    monkeypatch.setattr(windows, "SNAPSHOT_DAYS_KEPT", 1)
    monkeypatch.setattr(upkeep, "SMALL_SEGMENTS_TO_MERGE", 4)
    with RecordingDataHub() as destination:
        simulation = Simulation(tmp_path, destination, aspects=100, minutes_a_change=240)
        monkeypatch.setattr(time, "time", simulation.clock)
        months = list(simulation.months(12, syncs=3, runs=1))

    assert months[-1]["rows ever"] > 2 * months[-1]["rows kept"]
    for name in months[0].keys() - {"CPU ms a run", "rows ever", "home kB"}:
        figures = [month[name] for month in months]
        assert max(figures[6:]) <= 1.2 * max(figures[:6]) + 1, (name, figures)
