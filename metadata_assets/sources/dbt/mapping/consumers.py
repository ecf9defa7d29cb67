"""What reads the models: exposures, and the queries that a model's `meta` lists."""

import re
from collections.abc import Iterator

import msgspec

from metadata_assets.model.aspects import AuditStamp, SubTypes, no_stamp
from metadata_assets.model.batch import Proposal
from metadata_assets.model.urns import escape
from metadata_assets.sources.dbt.artifacts import Node
from metadata_assets.sources.dbt.mapping import annotations
from metadata_assets.sources.dbt.mapping.values import PRESENT, aspect, texts
from metadata_assets.sources.dbt.mapping.view import DBT, ProjectView


class _Query(msgspec.Struct):
    name: str
    sql: str
    description: str | None = None
    tags: list[str] | None = None
    terms: list[str] | None = None


def exposure_aspects(view: ProjectView, exposure: Node) -> Iterator[Proposal]:
    name = ".".join(filter(None, [view.instance, exposure.unique_id]))
    urn = f"urn:li:dashboard:({DBT},{escape(name)})"
    kind = exposure.type or "dashboard"
    properties = {
        "dbt_unique_id": exposure.unique_id,
        "exposure_type": kind,
        "label": exposure.label,
        "maturity": exposure.maturity,
        "dbt_package_name": exposure.package_name,
        "dbt_file_path": exposure.original_file_path,
    }
    parents = filter(view.is_dataset, view.project.parents(exposure))
    yield aspect(
        urn,
        "dashboardInfo",
        title=exposure.name,
        description=exposure.description or "",
        externalUrl=exposure.url or None,
        customProperties=texts(exposure.all_meta) | texts(properties),
        datasets=sorted(set(map(view.dbt_urn, parents))),
        lastModified={"created": no_stamp(), "lastModified": no_stamp()},
    )
    yield PRESENT.of(urn)
    yield SubTypes(["ML Model" if kind == "ml" else kind.title()]).of(urn)
    yield view.dbt_instance.of(urn)
    yield from annotations.annotation_aspects(urn, annotations.of_node(view, exposure))


def query_aspects(view: ProjectView, node: Node) -> Iterator[Proposal]:
    try:
        queries = msgspec.convert(node.all_meta.get("queries") or [], list[_Query])
    except msgspec.ValidationError as error:
        message = "meta.queries should be a list of names and SQL"
        view.report.warn(message, f"{node.unique_id}: {error}")
        return
    stamp = AuditStamp(0, "urn:li:corpuser:dbt_executor")
    # DataHub tells apart the projects that one glob finds.
    project = view.instance if view.instance != view.config.platform_instance else None
    for query in queries[: view.config.max_queries_per_model or None]:
        name = "_".join(filter(None, [project, node.unique_id, query.name.strip()]))
        urn = "urn:li:query:" + re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)
        table = view.warehouse_urn(node)
        labels = {"tags": query.tags, "terms": query.terms}
        yield aspect(
            urn,
            "queryProperties",
            name=query.name.strip(),
            description=query.description,
            statement={"value": query.sql.strip(), "language": "SQL"},
            source="MANUAL",
            origin=table,
            created=stamp,
            lastModified=stamp,
            customProperties={key: ", ".join(names) for key, names in labels.items() if names},
        )
        yield aspect(urn, "querySubjects", subjects=[{"entity": table}])
        yield PRESENT.of(urn)
