"""The state in PostgreSQL and the log in S3, used from machines that share no folder."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from metadata_assets.common.errors import IngestError, RecipeError
from metadata_assets.pipeline.rehearsal import rehearse
from metadata_assets.store import s3, upkeep
from metadata_assets.store.database import BusyError
from metadata_assets.store.records import SetAside
from metadata_assets.store.store import Store
from metadata_assets_tests.pipeline.fakes import (
    MemorySink,
    MemorySource,
    entity,
    memory_pipeline,
    urn,
)
from metadata_assets_tests.running import command, sync
from metadata_assets_tests.servers.support import free_port


@pytest.fixture
def on(monkeypatch, tmp_path):
    """Opens the recipe on the named machine."""

    def open_on(machine, source, sink=None):
        monkeypatch.setenv("METADATA_ASSETS_HOME", str(tmp_path / machine))
        return memory_pipeline(source, sink)

    return open_on


def test_machines_take_turns_and_send_only_what_changed(shared, on, tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "SMALL_SEGMENTS_TO_MERGE", 3)
    source, sink = MemorySource(), MemorySink()
    for turn, machine in enumerate("abab"):
        source.items = [*entity("steady", note="{}"), *entity("busy", note=f'{{"n":{turn}}}')]
        synced = sync(on(machine, source, sink))
        assert (synced.problems, synced.warnings, synced.sent) == ("", "", 1 if turn else 4)

    assert sink.held == {(row.urn, row.aspect): row.value for row in source.items}
    newcomer = sync(on("c", source, sink))
    assert (newcomer.logged, newcomer.sent) == (0, 0)
    log = newcomer.pipeline.log()
    assert len(log.folder.sizes()) == len(log.segments) == 2
    assert not [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("state.db")]


def test_a_refused_row_is_retried_from_another_machine(shared, on):
    source, sink = MemorySource(entity("t", note='"bad"')), MemorySink()
    assert len(sync(on("a", source, sink)).set_aside) == 1
    sink.refuses = lambda value: False
    assert not sync(on("b", source, sink)).set_aside
    assert sink.held[urn("t"), "note"] == '"bad"'


def test_a_dry_run_changes_neither_database_nor_bucket(shared, on):
    source = MemorySource(entity("a"))
    pipeline = sync(on("a", source, MemorySink())).pipeline
    before = pipeline.record(), pipeline.log().folder.sizes()
    source.items += entity("b")
    with rehearse(pipeline) as rehearsal:
        assert rehearsal.would_send.rows == 1
    assert (pipeline.record(), pipeline.log().folder.sizes()) == before


def test_any_text_is_a_key(shared):
    state = Store().state("recipe")
    keys = ["a\0b", "a\x01\x03b", "\x01\0\x02", "", random.Random(0).randbytes(20_000).hex()]
    state.save_notes("step", {key: key for key in keys})
    state.settle("step", [], [SetAside("step", key, key, "", key) for key in keys])
    assert state.notes("step", keys) == {key: key for key in keys}
    assert {record.locator for record in state.set_aside()} == set(keys)
    state.settle("step", keys, [])
    assert not state.set_aside()


def test_writers_of_one_row_do_not_fail_each_other(shared):
    def write(summary):
        state = Store().state("recipe")
        for _ in range(20):
            state.save_outcome("step", summary)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abc"))
    assert list(Store().state("recipe").outcomes()) == ["step"]


def test_a_lock_excludes_other_machines_until_its_session_ends(shared, on):
    first, second = (on(machine, MemorySource()) for machine in "ab")
    with first.lock("extraction"):
        with pytest.raises(BusyError), second.lock("extraction", wait=False):
            pass
        holders = (
            "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_database d ON d.oid = database "
            "WHERE locktype = 'advisory' AND datname = current_database()"
        )
        with second.state.transaction() as connection:
            connection.execute(sa.text(holders))
        with second.lock("extraction"), pytest.raises(IngestError, match="lock 'extraction of"):
            first.state.save_outcome("step", "written without the lock")
    assert not first.state.outcomes()
    assert not first.is_busy()


@pytest.mark.parametrize("damage", [None, b"PAR1"], ids=["deleted", "cut short"])
def test_a_lost_segment_is_read_again(shared, on, damage):
    source = MemorySource(entity("t"))
    log = sync(on("a", source)).pipeline.log()
    log.folder.delete(log.segments[0].file)
    if damage:
        with log.folder.create(log.segments[0].file) as file:
            file.write(damage)
    healed = sync(on("b", source))
    assert "missing or cut short" in healed.warnings
    assert [row.urn for row in healed.current()] == [urn("t")]


@pytest.mark.parametrize("operation", ["ListObjectsV2", "HeadObject", "GetObject", "PutObject"])
def test_an_outage_is_not_mistaken_for_damage(shared, on, operation):
    from botocore.exceptions import ReadTimeoutError

    def hang(**_):
        raise ReadTimeoutError(endpoint_url="the endpoint")

    source, sink = MemorySource(entity("a")), MemorySink()
    segments = sync(on("a", source, sink)).pipeline.state.segments()
    source.items += entity("b")
    events = s3._client().meta.events
    events.register(f"before-call.s3.{operation}", hang)
    failed = sync(on("b", source, sink))
    assert "S3 failed on s3://" in failed.problems
    assert failed.pipeline.state.segments() == segments

    events.unregister(f"before-call.s3.{operation}", hang)
    assert not sync(on("b", source, sink)).problems
    assert [write[0] for write in sink.writes] == [urn("a"), urn("b")]


def test_a_missing_bucket_is_not_a_missing_file(shared):
    with pytest.raises(IngestError, match="NoSuchBucket"):
        s3.S3Folder("s3://no-such-bucket/logs").open("segment")


def test_reads_cross_blocks(shared, monkeypatch):
    monkeypatch.setattr(s3, "BLOCK_BYTES", 10_000)
    folder, content = Store().segment_folder("recipe"), random.Random(0).randbytes(30_000)
    with folder.create("file") as file:
        file.write(content)
    with folder.open("file") as file:
        for start, size in [(29_990, 99), (0, 30_000), (9_999, 2), (30_000, 1)]:
            assert file.read_at(size, start) == content[start : start + size]


def test_the_log_moves_only_with_its_files(shared, on, monkeypatch):
    source, url = MemorySource(entity("t")), shared["METADATA_ASSETS_LOG_URL"]
    log = sync(on("a", source)).pipeline.log()
    for elsewhere in ("", f"{url}-new"):
        monkeypatch.setenv("METADATA_ASSETS_LOG_URL", elsewhere)
        with pytest.raises(RecipeError, match=f"has its logs in {url}, but"):
            Store()
    name = log.segments[0].file
    with s3.S3Folder(f"{url}-new/recipe").create(name) as copy:
        copy.write(log.folder.open(name).read())
    moved = sync(on("a", source))
    assert (moved.problems, moved.warnings, moved.logged) == ("", "", 0)


def test_machines_cannot_share_a_state_and_keep_their_own_logs(shared, on, monkeypatch):
    monkeypatch.delenv("METADATA_ASSETS_LOG_URL")
    sync(on("a", MemorySource(entity("t"))))
    with pytest.raises(RecipeError, match="the same METADATA_ASSETS_LOG_URL"):
        on("b", MemorySource())


@pytest.mark.parametrize(
    ("variable", "template"),
    [
        ("STATE", "postgresql://reader:MARKED@127.0.0.1:{port}/postgres"),
        ("STATE", "postgresql://reader@127.0.0.1:{closed}/postgres?password=MARKED"),
        ("STATE", "postgresql://reader:p@MARKED@127.0.0.1:{port}/postgres"),
        ("STATE", "postgresql://reader:MARKED/postgres"),
        ("STATE", "MARKED"),
        ("LOG", "s3://key:MARKED@bucket/logs"),
    ],
)
def test_a_bad_url_is_named_and_never_shown(postgres_server, monkeypatch, variable, template):
    url = template.format(port=postgres_server.port, closed=free_port())
    monkeypatch.setenv(f"METADATA_ASSETS_{variable}_URL", url)
    with pytest.raises(IngestError, match=f"METADATA_ASSETS_{variable}_URL") as raised:
        Store()
    assert "MARKED" not in str(raised.value)


def test_status_works_from_a_new_machine(shared, on, monkeypatch, tmp_path):
    sync(on("a", MemorySource(entity("t"))))
    monkeypatch.setenv("METADATA_ASSETS_HOME", str(tmp_path / "b"))
    finished = command("status")
    assert finished.returncode == 0
    assert "memory" in finished.stdout
