"""Home folders that earlier versions wrote must open, and runs must go on from them."""

import json
import shutil

import pytest

from metadata_assets.catalog.nodes import open_catalog
from metadata_assets.catalog.search import resolve
from metadata_assets.pipeline.status import recipe_status
from metadata_assets.store.store import Store
from metadata_assets.store.tables import FORMAT_VERSION
from metadata_assets_tests.running import sync
from metadata_assets_tests.stored_home.scene import (
    HERE,
    ORDERS,
    PROFILE,
    PROPERTIES,
    REFUSED,
    Scene,
    placeless,
)


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def store(request, home):
    shutil.copytree(HERE / f"format_{request.param}", home)
    return Store()


def logged(store, recipe):
    rows = [row for batch in store.log(recipe).scan() for row in batch.to_pylist()]
    return [(row["urn"], row["version"], json.loads(row["value"])) for row in rows]


def test_it_opens_whole(store):
    assert store.recipe_names() == ["events", "migration"]
    assert logged(store, "migration") == [
        (ORDERS, 1, {"description": "Orders"}),
        (ORDERS, 0, {"description": "All orders"}),
        (REFUSED, 0, {"description": "Refused at first"}),
    ]
    assert logged(store, "events") == [(ORDERS, 0, {"timestampMillis": t}) for t in (1, 2)]
    status = recipe_status(store, "migration")
    assert (status.unpublished_rows, status.unread_windows, status.failures) == (0, 0, [])
    assert [(row.urn, row.aspect) for row in status.set_aside] == [(REFUSED, PROPERTIES)]
    with open_catalog(store) as catalog:
        assert resolve(catalog, "orders").urn == ORDERS


def test_a_run_sends_only_what_is_new_or_was_set_aside(store, tmp_path, datahub):
    scene = Scene(tmp_path, datahub)
    scene.table.write(ORDERS, PROPERTIES, {"description": "Paid orders"})
    scene.write_events(1, 2, 3)

    with placeless():
        for recipe in (scene.migration, scene.events):
            synced = sync(recipe)
            assert (synced.problems, synced.logged, synced.set_aside) == ("", 1, [])

    assert {(write.urn, write.aspect): write.value for write in datahub.writes} == {
        (REFUSED, PROPERTIES): {"description": "Refused at first"},
        (ORDERS, PROPERTIES): {"description": "Paid orders"},
        (ORDERS, PROFILE): {"timestampMillis": 3},
    }
    assert len(datahub.writes) == 3
