from types import SimpleNamespace

import pytest

from metadata_assets.catalog import background, index
from metadata_assets.cli import indexing
from metadata_assets.store.store import Store
from metadata_assets_tests.catalog.building import ingest, made_from, reached, status


def indexed_entities():
    with index.open_index(Store()) as opened:
        return opened.query("SELECT count(*) FROM entities").fetchone()[0]


def test_the_process_indexes_everything_and_ends():
    ingest(made_from("b", "a"), status("c"))
    assert indexed_entities() == 0
    assert background.start_indexing().wait() == 0
    assert indexed_entities() == 3


def test_a_question_takes_over_between_turns(monkeypatch):
    ingest(status("c"), made_from("b", "a"))
    seen = []

    def ask(_seconds):
        seen.append((indexed_entities(), reached("b", "upstream")))

    monkeypatch.setattr(index, "ROWS_PER_COMMIT", 1)
    monkeypatch.setattr(index, "time", SimpleNamespace(monotonic=iter(range(9)).__next__))
    monkeypatch.setattr(background, "time", SimpleNamespace(monotonic=lambda: 0, sleep=ask))
    background.index_in_turns(Store())
    assert seen == [(1, ["a"])]


@pytest.mark.parametrize(
    ("rows", "is_terminal", "starts"), [(50_000, True, 1), (49_999, True, 0), (10**6, False, 0)]
)
def test_only_a_large_run_at_a_terminal_starts_it(monkeypatch, rows, is_terminal, starts):
    started = []
    monkeypatch.setattr(indexing, "start_indexing", lambda: started.append(True))
    monkeypatch.setattr(indexing, "err", SimpleNamespace(is_terminal=is_terminal))
    indexing.index_ahead(rows)
    assert len(started) == starts
