"""A full disk, and log segments that are corrupt or gone."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from secrets import token_hex

import pytest

from metadata_assets.cli import main
from metadata_assets.defs.instance import open_instance
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.aspect_table_migration import dataset, notes, on_sqlite

DISK_BYTES = 8 << 20


@pytest.fixture
def small_disk(home):
    """Mounts one as the home folder. Returns a function that leaves so many bytes free on it."""
    home.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", home]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs is not permitted here")

    def leave(free_bytes):
        (home / "ballast").write_bytes(b"")
        (home / "ballast").write_bytes(bytes(max(shutil.disk_usage(home).free - free_bytes, 0)))

    yield leave
    subprocess.run(["umount", "--lazy", home], check=True)


@pytest.fixture
def invoke(monkeypatch, capfd):
    """The command in this process, with its own handling of errors."""

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["metadata-assets", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main.main()
        return stop.value.code or 0, "".join(capfd.readouterr())

    monkeypatch.setattr(main, "_trim_overheads", lambda: None)
    monkeypatch.setattr(main, "exit_soon_after_interrupt", lambda: None)
    return invoke


def incompressible(count):
    return [row._replace(metadata=json.dumps({"n": token_hex(2000)})) for row in notes(count)]


@pytest.mark.slow
@on_sqlite
@pytest.mark.parametrize("has_run", [False, True])
def test_a_full_disk_is_named_wherever_it_stops_a_run(migration, small_disk, invoke, has_run):
    recipe = migration.recipe()
    if has_run:
        assert invoke("run", recipe)[0] == 0
    migration.table.load(incompressible(400))

    # In turn this stops our state, and Dagster's storage at several points.
    for free_kilobytes in (0, 60, 250, 500, 750, 1000):
        small_disk(free_kilobytes * 1000)
        code, output = invoke("run", recipe)
        assert code == 1, output
        assert re.search("No space left|disk is full|disk I/O error", output), output
        assert not re.search("Traceback|Unexpected|INSERT", output), output

    small_disk(DISK_BYTES)
    code, output = invoke("run", recipe)
    assert code == 0, output
    assert migration.received() == migration.stored()


def test_a_full_disk_does_not_cost_dagster_its_settings(small_disk):
    small_disk(0)
    with pytest.raises(OSError, match="No space left"):
        open_instance()

    small_disk(DISK_BYTES)
    with open_instance() as instance:
        assert instance.get_settings("retention")


@on_sqlite
def test_a_segment_that_does_not_fit_is_dropped_and_read_again(migration, small_disk, home):
    migration.sync()
    migration.table.load(incompressible(400))

    small_disk(400_000)
    assert "No space left on device" in migration.attempt().problems
    assert not list(home.glob("logs/*/*"))

    small_disk(DISK_BYTES)
    migration.sync()
    assert migration.received() == migration.stored()


@on_sqlite
def test_a_full_disk_leaves_the_file_sink_as_it_was(aspect_table, small_disk, home, monkeypatch):
    monkeypatch.setenv("METADATA_ASSETS_HOME", str(home.with_name("roomy")))
    sink = "file", {"filename": str(output := home / "out.json")}
    recipe = write_recipe(home.parent, "datahub", aspect_table.config(), sink)
    aspect_table.load(incompressible(50))
    sync(recipe)
    before = output.read_bytes()
    aspect_table.write(dataset("new"), "status", {"removed": False})

    small_disk(10_000)
    assert "No space left" in sync(recipe).problems
    assert output.read_bytes() == before

    small_disk(DISK_BYTES)
    assert not sync(recipe).problems
    assert len(json.loads(output.read_bytes())) == 51


def overwrite(segment):
    content = segment.read_bytes()
    segment.write_bytes(content[:4] + bytes(len(content) // 3) + content[4 + len(content) // 3 :])


def cut_short(segment):
    segment.write_bytes(segment.read_bytes()[:100])


@on_sqlite
@pytest.mark.parametrize("damage", [overwrite, cut_short, Path.unlink])
def test_catalog_commands_name_a_damaged_segment_and_a_run_mends_it(
    migration, home, invoke, damage
):
    migration.table.write(dataset("orders"), "datasetProperties", {"description": "All orders"})
    migration.sync()
    (segment,) = home.glob("logs/*/*.parquet")
    damage(segment)

    questions = [["search", "orders"], ["lineage", "orders"], ["changes"]]
    for question in questions:
        code, output = invoke(*question)
        assert (code, f"{segment} cannot be read" in output) == (1, True), output
    code, output = invoke("run", migration.recipe())

    assert code == 0, output
    for question in questions:
        code, output = invoke(*question)
        assert (code, "orders" in output) == (0, True), output
