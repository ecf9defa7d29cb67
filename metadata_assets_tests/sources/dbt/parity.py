"""Comparing our output with that of DataHub's own dbt connector."""

import gzip
import json
from dataclasses import dataclass, field

from metadata_assets_tests.servers.support import corpus


def unpack(name, folder):
    """Unzips a corpus project, and returns the options that both tools can read it with."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"target_platform": name.split("-")[1], "write_semantics": "OVERRIDE"}
    for packed in corpus(f"dbt/{name}").glob("*.json.gz"):
        path = folder / packed.stem
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        config[f"{path.stem}_path"] = str(path)
    return config


@dataclass
class Findings:
    entities: set = field(default_factory=set)
    column_edges: set = field(default_factory=set)  # from SQL, not the copies between siblings

    @classmethod
    def in_file(cls, path):
        findings = cls()
        for row in json.loads(path.read_bytes()):
            findings.entities.add(row["entityUrn"])
            if (row["aspectName"], row["changeType"]) == ("upstreamLineage", "UPSERT"):
                findings._add_edges(row["aspect"]["json"])
        return findings

    def _add_edges(self, lineage):
        if any(upstream["type"] != "COPY" for upstream in lineage["upstreams"]):
            self.column_edges.update(
                (upstream.lower(), edge["downstreams"][0].lower())
                for edge in lineage.get("fineGrainedLineages", ())
                for upstream in edge["upstreams"]
            )

    def share_of(self, other):
        """How much of the other's entities and column edges these hold."""
        pairs = (self.entities, other.entities), (self.column_edges, other.column_edges)
        return [len(ours & theirs) / len(theirs) for ours, theirs in pairs]
