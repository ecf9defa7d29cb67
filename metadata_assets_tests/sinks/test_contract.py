"""The promises that every sink keeps, whatever it writes to."""

import json

import pytest
from urllib3.util import Retry

from metadata_assets.pipeline.checking import check
from metadata_assets.pipeline.rehearsal import rehearse
from metadata_assets.pipeline.verification import verify
from metadata_assets.store.state import State
from metadata_assets_tests.running import open_pipeline, sync
from metadata_assets_tests.servers.kafka import unique
from metadata_assets_tests.servers.kafka_schemas import PROPOSAL
from metadata_assets_tests.sinks.openmetadata.support import file_recipe, records, table_urn

AWKWARD = 'naïve 表 🙂 "quoted" \\ %20 <b>\r\nsecond line'


def name_of(urn):
    return urn.split(",")[1].removeprefix("db.main.")


class Destination:
    """Each subclass offers `sink`, and `descriptions`, which maps a table's name to its own."""

    def __init__(self, request):
        self.folder = request.getfixturevalue("tmp_path")

    def recipe(self, **descriptions):
        described = (
            records(table_urn(name), datasetProperties={"description": text})
            for name, text in descriptions.items()
        )
        return file_recipe(self.folder, self.sink, *described)


class File(Destination):
    def __init__(self, request):
        super().__init__(request)
        self.path = self.folder / "out.json"
        self.sink = "file", {"filename": str(self.path)}

    def descriptions(self):
        rows = json.loads(self.path.read_bytes()) if self.path.exists() else []
        return {name_of(row["entityUrn"]): row["aspect"]["json"]["description"] for row in rows}

    def wipe(self):
        self.path.write_text("[]")


class DataHubRest(Destination):
    def __init__(self, request):
        super().__init__(request)
        self.server = request.getfixturevalue("datahub")
        self.sink = self.server.sink

    def descriptions(self):
        return {
            name_of(urn): value["description"]
            for (urn, aspect), value in self.server.aspects.items()
            if aspect == "datasetProperties"
        }

    def wipe(self):
        self.server.wipe()

    def refuse(self, name):
        self.server.objection = lambda write: 422 if name_of(write.urn) == name else None


class DataHubKafka(DataHubRest):
    """Plays DataHub's consumer, which stores what the topic has gained."""

    def __init__(self, request):
        super().__init__(request)
        self._cluster = request.getfixturevalue("kafka_mock")
        self._registry = request.getfixturevalue("schema_registry")
        self._topic = self._cluster.create_topic(unique("MetadataChangeProposal"))
        self._registry.register(self._topic, 16, PROPOSAL)
        self._consumed = set()
        connection = {
            "bootstrap": self._cluster.bootstrap,
            "schema_registry_url": self._registry.api_url,
        }
        self.sink = (
            "datahub-kafka",
            {
                "connection": connection,
                "topic_routes": {"MetadataChangeProposal": self._topic},
                "rest_fallback": self.server.sink[1],
            },
        )

    def descriptions(self):
        for message in self._cluster.messages(self._topic):
            if (position := (message.partition(), message.offset())) not in self._consumed:
                self._consumed.add(position)
                proposal = self._registry.decode(message.value())
                value = json.loads(proposal["aspect"]["value"])
                self.server.put(proposal["entityUrn"], proposal["aspectName"], value)
        return super().descriptions()


class OpenMetadata(Destination):
    def __init__(self, request):
        super().__init__(request)
        self.server = request.getfixturevalue("openmetadata")
        self.sink = self.server.sink()

    def descriptions(self):
        return {t["name"]: t["description"] for t in self.server.all("tables").values()}

    def wipe(self):
        self.server.wipe()

    def refuse(self, name):
        self.server.refuses = lambda entity: entity["name"] == name


@pytest.fixture(params=[File, DataHubRest, DataHubKafka, OpenMetadata])
def destination(request, monkeypatch):
    monkeypatch.setattr(Retry, "sleep", lambda *_: None)
    return request.param(request)


def test_text_arrives_unchanged_and_is_sent_once(destination):
    recipe = destination.recipe(a=AWKWARD, größe="two")

    assert (sync(recipe).sent, sync(recipe).sent) == (2, 0)
    assert destination.descriptions() == {"a": AWKWARD, "größe": "two"}


def test_only_changes_are_sent_and_a_return_to_an_old_value_is_one(destination):
    sync(destination.recipe(a="one", b="same"))

    assert [sync(destination.recipe(a=text, b="same")).sent for text in ("two", "one")] == [1, 1]
    assert destination.descriptions() == {"a": "one", "b": "same"}


def test_checking_and_a_dry_run_write_nothing(destination):
    pipeline = open_pipeline(destination.recipe(a="one"))

    assert not any(step.failed for step in check(pipeline))
    with rehearse(pipeline) as rehearsal:
        assert rehearsal.would_send.rows == 1

    assert not destination.descriptions()
    assert sync(pipeline).sent == 1


def test_a_lost_receipt_loses_nothing_and_old_never_overwrites_new(destination, monkeypatch):
    save_cursor = State.save_cursor

    def fail_once_it_moves(state, cursor):
        if cursor.next_row:
            raise OSError("No space left on device")
        save_cursor(state, cursor)

    with monkeypatch.context() as patched:
        patched.setattr(State, "save_cursor", fail_once_it_moves)
        assert "No space left" in sync(destination.recipe(a="old", b="kept")).problems

    assert not sync(destination.recipe(a="new", b="kept")).problems
    assert destination.descriptions() == {"a": "new", "b": "kept"}


def test_a_resend_refills_a_wiped_destination(destination):
    sync(destination.recipe(a="one"))
    recipe = destination.recipe(a="two")
    sync(recipe)
    destination.descriptions()
    destination.wipe()

    sync(recipe, resend=True)

    assert destination.descriptions() == {"a": "two"}


def test_verify_finds_what_is_missing_and_a_repair_restores_it(destination):
    pipeline = sync(destination.recipe(a="one")).pipeline
    destination.descriptions()
    assert verify(pipeline).matches
    destination.wipe()

    found = verify(pipeline, repair=True)

    assert found.counts == {("missing", "dataset", "datasetProperties"): 1}
    sync(pipeline)
    assert destination.descriptions() == {"a": "one"}
    assert verify(pipeline).matches


def test_verify_finds_a_change_that_was_not_published(destination):
    pipeline = sync(destination.recipe(a="one")).pipeline
    destination.descriptions()

    destination.recipe(a="two")

    assert verify(pipeline).counts == {("different", "dataset", "datasetProperties"): 1}


# A file and a topic take any record.
@pytest.mark.parametrize("destination", [DataHubRest, OpenMetadata], indirect=True)
def test_a_refused_record_costs_one_record_and_is_retried(destination):
    recipe = destination.recipe(a="one", b="two", c="three")
    destination.refuse("b")

    assert [name_of(record.urn) for record in sync(recipe).set_aside] == ["b"]
    assert destination.descriptions() == {"a": "one", "c": "three"}

    destination.refuse(None)
    assert not sync(recipe).set_aside
    assert destination.descriptions()["b"] == "two"
