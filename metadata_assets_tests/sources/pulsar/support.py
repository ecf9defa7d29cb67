import json
from base64 import b64encode

from google.protobuf import type_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from metadata_assets.model.urns import dataset_key, dataset_urn
from metadata_assets_tests.running import write_recipe

STATEFUL = {"stateful_ingestion": {"enabled": True}}


def record(name="Order", /, **fields):
    members = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


ORDER = record(id="int", note=["null", "string"])


def recipe(folder, broker, sink=None, **options):
    return write_recipe(folder, "pulsar", {"web_service_url": broker.url, **options}, sink)


def urn(name):
    return dataset_urn("pulsar", name if "://" in name else f"persistent://public/default/{name}")


def aspects(synced):
    return {(row.urn, row.aspect): json.loads(row.value) for row in synced.current()}


def live_topics(synced):
    """Their names, which in public/default are local."""
    return {
        key.name.removeprefix("persistent://public/default/")
        for (entity, aspect), value in aspects(synced).items()
        if aspect == "status" and not value["removed"] and (key := dataset_key(entity))
    }


def fail_on(broker, path_end, reply):
    broker.fault = lambda request: reply if request.path.endswith(path_end) else None


def schema_calls(broker):
    return [r.path.split("/")[-2] for r in broker.requests if r.path.endswith("/schema")]


def native_protobuf():
    """The schema that a Java producer sends for google.protobuf.Type, imports last."""
    descriptors = FileDescriptorSet()
    for file in (type_pb2.DESCRIPTOR, *type_pb2.DESCRIPTOR.dependencies):
        file.CopyToProto(descriptors.file.add())
    return envelope(descriptors, "google.protobuf.Type")


def envelope(descriptors, root):
    return {
        "fileDescriptorSet": b64encode(descriptors.SerializeToString()).decode(),
        "rootMessageTypeName": root,
        "rootFileDescriptorName": descriptors.file[0].name,
    }
