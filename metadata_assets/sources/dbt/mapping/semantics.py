"""Semantic models and metrics: as datasets, and on request as DataHub's own entity types."""

from collections.abc import Iterator
from typing import Any

from metadata_assets.model.aspects import (
    BrowsePathEntry,
    BrowsePathsV2,
    SubTypes,
    Upstream,
    UpstreamLineage,
)
from metadata_assets.model.batch import Proposal
from metadata_assets.model.urns import escape, field_urn, platform_urn
from metadata_assets.sources.dbt.artifacts import Node, SemanticField
from metadata_assets.sources.dbt.mapping import annotations
from metadata_assets.sources.dbt.mapping.columns import Column
from metadata_assets.sources.dbt.mapping.datasets import described_dataset
from metadata_assets.sources.dbt.mapping.schemas import schema_aspects
from metadata_assets.sources.dbt.mapping.values import PRESENT, aspect
from metadata_assets.sources.dbt.mapping.view import DBT, ProjectView

_DIALECTS = {"snowflake": "SNOWFLAKE", "databricks": "DATABRICKS", "spark": "DATABRICKS"}
_KEY_TYPES = ("primary", "unique", "natural")


def semantic_aspects(view: ProjectView) -> Iterator[Proposal]:
    models, metrics = list(view.nodes("semantic_model")), list(view.nodes("metric"))
    for model in models:
        yield from described_dataset(view, model)
        columns = [
            Column(field.name, f"{role}:{field.agg or field.type}", field.description)
            for role, field in _fields(model)
        ]
        yield from schema_aspects(view, model, columns)
        yield from _lineage(view, model)
    for metric in filter(view.is_dataset, metrics):
        yield from described_dataset(
            view,
            metric,
            label=metric.label,
            metric_type=metric.type or metric.calculation_method,
            expression=_formula(view, metric),
        )
        yield from _lineage(view, metric)
    if view.config.emit_semantic_model_entities and (models or metrics):
        yield from _SemanticLayer(view, models, metrics).aspects()


def _fields(model: Node) -> Iterator[tuple[str, SemanticField]]:
    yield from (("entity", entity) for entity in model.entities)
    yield from (("dimension", d) for d in model.dimensions if isinstance(d, SemanticField))
    yield from (("measure", measure) for measure in model.measures)


def _lineage(view: ProjectView, node: Node) -> Iterator[Proposal]:
    if urns := sorted(set(map(view.upstream_urn, view.project.parents(node)))):
        yield UpstreamLineage([Upstream(urn, "TRANSFORMED") for urn in urns]).of(view.dbt_urn(node))


def _input_name(reference: object) -> str | None:
    name = reference.get("name") if isinstance(reference, dict) else reference
    return name if isinstance(name, str) else None


def _formula(view: ProjectView, metric: Node) -> str | None:
    """The metric's calculation as text, for people to read."""
    settings = metric.type_params
    numerator, denominator = (_input_name(settings.get(s)) for s in ("numerator", "denominator"))
    inline = settings.get("metric_aggregation_params")
    measures = (
        f"{measure.agg}({model.name}.{measure.name})"
        for model in view.project.parents(metric)
        for measure in model.measures
        if measure.name == _input_name(settings.get("measure"))
    )
    if metric.calculation_method:
        formula = f"{metric.calculation_method}({metric.expression})"
    elif numerator and denominator:
        formula = f"{numerator} / {denominator}"
    elif isinstance(inline, dict):
        formula = f"{inline.get('agg')}({settings.get('expr') or metric.name})"
    else:
        formula = next(measures, None) or str(settings.get("expr") or "")
    filters = metric.filter.get("where_filters") if isinstance(metric.filter, dict) else None
    conditions = [str(found.get("where_sql_template")).strip() for found in filters or ()]
    if formula and conditions:
        return f"{formula} FILTER (WHERE {' AND '.join(conditions)})"
    return formula or None


class _SemanticLayer:
    """One `semanticModel` for the project, with its joins, and a `metric` for each metric."""

    def __init__(self, view: ProjectView, models: list[Node], metrics: list[Node]) -> None:
        self._view = view
        self._models = models
        self._metrics = metrics
        self._name = (
            view.config.semantic_model_project_name
            or view.project.metadata.project_name
            or [*models, *metrics][0].package_name
            or DBT
        )
        self._path = list(dict.fromkeys(filter(None, [view.instance, self._name])))
        self._urn = self._urn_of("semanticModel", "semantic_layer")

    def aspects(self) -> Iterator[Proposal]:
        yield from self._placed(self._urn)
        joins = list(self._joins())
        yield aspect(
            self._urn, "semanticModelInfo", name=self._name, datasets=[], relationships=joins
        )
        for model in self._models:
            yield from self._model_aspects(model)
        for metric in self._metrics:
            yield from self._metric_aspects(metric)

    def _urn_of(self, entity_type: str, name: str) -> str:
        path = escape(".".join(self._path))
        return f"urn:li:{entity_type}:({platform_urn(DBT)},{path},{escape(name)})"

    def _placed(self, urn: str) -> Iterator[Proposal]:
        instance = self._view.dbt_instance
        yield PRESENT.of(urn)
        yield instance.of(urn)
        entries = [
            BrowsePathEntry(part, instance.instance if part == self._view.instance else None)
            for part in self._path
        ]
        yield BrowsePathsV2(entries).of(urn)

    def _expression(self, text: object) -> dict[str, Any]:
        dialect = _DIALECTS.get(self._view.platform.lower(), "ANSI_SQL")
        return {"dialects": [{"dialect": dialect, "expression": str(text)}]}

    def _joins(self) -> Iterator[dict[str, Any]]:
        keys = [(m, e) for m in self._models for e in m.entities if e.type in _KEY_TYPES]
        return (
            {
                "name": f"{model.name}_to_{target.name}_on_{entity.name}",
                "from": model.name,
                "fromColumns": [self._view.field_path(entity.name)],
                "to": target.name,
                "toColumns": [self._view.field_path(key.name)],
                "cardinality": "N_ONE",
            }
            for model in self._models
            for entity in model.entities
            if entity.type != "primary"
            for target, key in keys
            if key.name == entity.name and target is not model
        )

    def _model_aspects(self, model: Node) -> Iterator[Proposal]:
        dataset = self._view.dbt_urn(model)
        yield aspect(dataset, "semanticModelProperties", alias=model.name, semanticModel=self._urn)
        for role, field in _fields(model):
            is_measure = role == "measure"
            yield aspect(
                field_urn(dataset, self._view.field_path(field.name)),
                "semanticFieldAnnotation",
                type="MEASURE" if is_measure else "DIMENSION",
                expression=self._expression(field.expr or field.name),
                aggregationFunction=field.agg,
                dimension=None if is_measure else {"isTime": field.type == "time"},
            )

    def _metric_aspects(self, metric: Node) -> Iterator[Proposal]:
        view, urn = self._view, self._urn_of("metric", metric.name)
        formula, parents = _formula(view, metric), view.project.parents(metric)
        yield from self._placed(urn)
        yield SubTypes([(metric.type or "simple").title()]).of(urn)
        yield aspect(
            urn,
            "metricInfo",
            name=metric.label or metric.name,
            description=metric.description or None,
            semanticModel=self._urn,
            expression=self._expression(formula) if formula else None,
        )
        datasets = [{"destinationUrn": view.dbt_urn(p)} for p in parents if view.is_dataset(p)]
        inputs = [
            {"destinationUrn": self._urn_of("metric", parent.name)}
            for parent in parents
            if parent.resource_type == "metric"
        ]
        yield aspect(urn, "metricUpstreams", datasetUpstreams=datasets)
        yield aspect(urn, "metricRelationships", derivedFrom=inputs, relatedMetrics=[])
        yield from annotations.annotation_aspects(urn, annotations.of_node(view, metric))
