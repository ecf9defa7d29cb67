"""Follows every column of a query back to its tables, in one walk over sqlglot's tree.

sqlglot's own `qualify` and `lineage` rewrite the tree, walk it again for each column, and give up
on a query if one table's columns are unknown.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect, NormalizationStrategy

from metadata_assets.sources.dbt.lineage.messages import Answer, Output, Question
from metadata_assets.sources.dbt.lineage.relations import (
    NOWHERE,
    Column,
    Origins,
    Relation,
    Scope,
    function_rows,
    origins_of,
    table,
    union,
)

_DIALECTS = {
    "glue": "spark",
    "greenplum": "postgres",
    "impala": "hive",
    "mariadb": "mysql",
    "sqlserver": "tsql",
    "synapse": "tsql",
    "timescaledb": "postgres",
    "vertica": "postgres",
}
_FLATTEN_COLUMNS = ("seq", "key", "path", "index", "value", "this")

Ctes = dict[str, Callable[[], Relation]]
Tree = Any  # sqlglot keeps a node's children in an untyped dictionary


def answer(question: Question) -> Answer:
    """Raises whatever sqlglot does for SQL that it cannot parse."""
    dialect = (Dialect.get(_DIALECTS.get(question.adapter, question.adapter)) or Dialect)()
    queries = [tree for tree in dialect.parse(question.sql) if isinstance(tree, exp.Query)]
    if not queries:
        return Answer(error="it holds no SELECT")
    walk = _Walk(question, dialect)
    result = walk.query(queries[-1], {}, None)
    hidden = (result.column(name) for name in question.expected_columns if not result.listed(name))
    outputs = [
        Output(column.name, column.type, sorted(column.origins))
        for column in [*result.columns, *filter(None, hidden)]
        if column.name
    ]
    return Answer(outputs, result.unlisted is not None, walk.other_tables(queries[-1]))


class _Walk:
    def __init__(self, question: Question, dialect: Dialect) -> None:
        self._dialect = dialect
        self._folds_case = dialect.normalization_strategy in (
            NormalizationStrategy.LOWERCASE,
            NormalizationStrategy.UPPERCASE,
        )
        self._tables: dict[tuple[str, ...], Relation] = {}
        self._ephemeral: dict[str, Relation] = {}
        for parent in question.parents:
            relation = table(parent.unique_id, parent.columns, parent.has_more_columns)
            if parent.is_ephemeral:
                self._ephemeral.update(dict.fromkeys(parent.path, relation))
            else:
                for start in range(len(parent.path)):
                    self._tables.setdefault(tuple(parent.path[start:]), relation)

    def other_tables(self, tree: Tree) -> list[str]:
        def is_inlined(node: Tree) -> bool:
            return isinstance(node, exp.CTE) and _ephemeral_name(node.alias) is not None

        tables = (node for node in tree.walk(prune=is_inlined) if isinstance(node, exp.Table))
        return sorted(
            {
                ".".join(_path(node))
                for node in tables
                if node.db and not self._parent(node) and not node.find_ancestor(exp.Lateral)
            }
        )

    def query(self, node: Tree, ctes: Ctes, outer: Scope | None) -> Relation:
        ctes = self._with(node, ctes, outer)
        if isinstance(node, exp.Select):
            return self._select(node, ctes, outer)
        if isinstance(node, exp.Except):  # the right side only takes rows away
            return self.query(node.this, ctes, outer)
        if isinstance(node, exp.SetOperation):
            branches = [self.query(branch, ctes, outer) for branch in _branches(node)]
            return union(branches, by_name=bool(node.args.get("by_name")))
        if isinstance(node, exp.Subquery | exp.Paren):
            return self.query(node.this, ctes, outer)
        return self._source(node, ctes, Scope(outer))

    def _with(self, node: Tree, ctes: Ctes, outer: Scope | None) -> Ctes:
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            ctes = {**ctes, cte.alias.lower(): self._cte(cte, ctes, outer, clause.recursive)}
        return ctes

    def _cte(
        self, cte: Tree, ctes: Ctes, outer: Scope | None, recursive: bool
    ) -> Callable[[], Relation]:
        name, names = cte.alias.lower(), cte.alias_column_names

        @cache
        def relation() -> Relation:
            if inlined := self._ephemeral.get(_ephemeral_name(name) or ""):
                return inlined
            if not (isinstance(cte.this, exp.Union) and (recursive or name not in ctes)):
                return self.query(cte.this, ctes, outer).renamed(names)
            # The first branch defines the columns that the others may read back.
            inner = self._with(cte.this, ctes, outer)
            anchor = cache(lambda: self.query(_branches(cte.this)[0], inner, outer).renamed(names))
            is_recursive = recursive or any(
                not found.db and found.name.lower() == name
                for found in cte.this.expression.find_all(exp.Table)
            )
            visible = {**ctes, name: anchor} if is_recursive else ctes
            return self.query(cte.this, visible, outer).renamed(names)

        return relation

    def _select(self, node: Tree, ctes: Ctes, outer: Scope | None) -> Relation:
        scope = Scope(outer)
        if clause := node.args.get("from_"):
            self._add_source(clause.this, ctes, scope)
        self._add_joins(node, ctes, scope)

        columns: list[Column] = []
        unlisted: list[Callable[[str], Origins]] = []
        for projection in node.expressions:
            if star := _star(projection):
                expanded = self._expand(projection, star, ctes, scope)
                columns += expanded.columns
                unlisted += filter(None, [expanded.unlisted])
            else:
                for column in self._outputs(projection, ctes, scope):
                    columns.append(column)
                    scope.earlier[column.name.lower()] = column
        if len(unlisted) > 1:
            return Relation(columns, lambda _: NOWHERE)
        return Relation(columns, *unlisted)

    def _add_joins(self, node: Tree, ctes: Ctes, scope: Scope) -> None:
        for lateral in node.args.get("laterals") or ():
            self._add_source(lateral, ctes, scope)
        for join in node.args.get("joins") or ():
            if join.kind in ("SEMI", "ANTI"):
                continue
            before = (
                {c.name.lower() for s in scope.sources for c in s.columns} if join.method else ()
            )
            self._add_source(join.this, ctes, scope)
            scope.shared.update(key.name.lower() for key in join.args.get("using") or ())
            if join.method == "NATURAL":
                scope.shared.update(filter(scope.sources[-1].listed, before))

    def _add_source(self, node: Tree, ctes: Ctes, scope: Scope) -> None:
        is_group = isinstance(node, exp.Subquery) and not node.alias
        if is_group and isinstance(node.this, exp.Table | exp.Subquery):  # (a join b)
            self._add_source(node.this, ctes, scope)
        else:
            relation = self._source(node, ctes, scope).renamed(node.alias_column_names)
            alias = node.alias_or_name
            for pivot in node.args.get("pivots") or ():
                relation, alias = self._pivot(pivot, relation, ctes), pivot.alias or alias
            scope.add(alias, relation)
        self._add_joins(node, ctes, scope)

    def _source(self, node: Tree, ctes: Ctes, scope: Scope) -> Relation:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
            return self._table(node, ctes, scope)
        if isinstance(node, exp.Subquery):
            return self.query(node.this, ctes, scope.outer)
        if isinstance(node, exp.Lateral) and isinstance(node.this, exp.Query):
            return self.query(node.this, ctes, scope)
        if isinstance(node, exp.Pivot):  # DuckDB's PIVOT statement
            return self._pivot(node, self._source(node.this, ctes, scope), ctes)
        is_flatten = isinstance(node.this, exp.Explode) and not node.args.get("view")
        names = _FLATTEN_COLUMNS if is_flatten and not node.alias_column_names else ()
        return function_rows(self._origins(node, ctes, scope), names)

    def _table(self, node: Tree, ctes: Ctes, scope: Scope) -> Relation:
        path = _path(node)
        if len(path) == 1 and (cte := ctes.get(path[0].lower())):
            return cte()
        if parent := self._parent(node):
            return parent
        if len(path) > 1 and scope.has_alias(path[0]):  # an array column, joined as a table
            return function_rows(origins_of([scope.resolve(path)]), ())
        return table(".".join(path), {}, has_more_columns=True)

    def _parent(self, node: Tree) -> Relation | None:
        return self._tables.get(tuple(part.lower() for part in _path(node)))

    def _pivot(self, pivot: Tree, relation: Relation, ctes: Ctes) -> Relation:
        scope = Scope(None)
        scope.add("", relation)
        fields = pivot.args.get("fields") or []
        if pivot.args.get("unpivot"):
            consumed = [value for field in fields for value in field.expressions]
            origins = NOWHERE.union(*(self._origins(value, ctes, scope) for value in consumed))
            labels = [*(field.this for field in fields), *pivot.expressions]
            names = [name.name for label in labels for name in label.find_all(exp.Identifier)]
        else:
            consumed = [*pivot.expressions, *(field.this for field in fields)]
            origins = NOWHERE.union(*(self._origins(value, ctes, scope) for value in consumed))
            names = [name.name for name in pivot.args.get("columns") or ()]
        gone = {found.name.lower() for value in consumed for found in value.find_all(exp.Column)}
        kept = [column for column in relation.columns if column.name.lower() not in gone]
        columns = [*kept, *(Column(name, origins) for name in names)]
        unlisted = relation.unlisted if names else lambda _: origins
        return Relation(columns, unlisted).renamed(pivot.alias_column_names)

    def _expand(self, projection: Tree, star: Tree, ctes: Ctes, scope: Scope) -> Relation:
        if projection is star:
            relation = _joined(scope)
        elif not (relation := scope.aliases.get(projection.table.lower())):  # a struct's fields
            struct = scope.resolve([part.name for part in projection.parts[:-1]])
            relation = function_rows(origins_of([struct]), ())
        left_out = {column.name.lower() for column in star.args.get("except_") or ()}
        changed = {
            change.alias.lower(): next(self._outputs(change, ctes, scope))
            for change in star.args.get("replace") or ()
        } | {
            change.this.name.lower(): next(self._outputs(change, ctes, scope))
            for change in star.args.get("rename") or ()
        }
        if not (left_out or changed):
            return relation
        kept = [column for column in relation.columns if column.name.lower() not in left_out]
        columns = [changed.pop(column.name.lower(), column) for column in kept]
        return Relation([*columns, *changed.values()], relation.unlisted)

    def _outputs(self, projection: Tree, ctes: Ctes, scope: Scope) -> Iterator[Column]:
        value = projection.this if isinstance(projection, exp.Alias | exp.Aliases) else projection
        if isinstance(value, exp.Column):
            column = scope.resolve(self._parts(value)) or Column(self._name(value.this), NOWHERE)
        else:
            name = (
                value.output_name
                if value is projection and isinstance(value, exp.Cast | exp.Dot)
                else ""
            )
            column = Column(name, self._origins(value, ctes, scope), self._type(value))
        if value is projection:
            yield column
        else:
            for alias in projection.expressions or [projection.args["alias"]]:
                yield Column(self._name(alias), column.origins, column.type)

    def _origins(self, expression: Tree, ctes: Ctes, scope: Scope) -> Origins:
        found: list[Column | None] = []
        pending = [expression]
        while pending:
            node = pending.pop()
            if isinstance(node, exp.Column):
                is_row = isinstance(node.this, exp.Star)
                found.append(scope.resolve([node.table] if is_row else self._parts(node)))
            elif isinstance(node, exp.Query):
                found += self.query(node, ctes, scope).columns
            elif isinstance(node, exp.Star):
                if not isinstance(node.parent, exp.Count):
                    found += _joined(scope).columns
            else:
                pending += node.iter_expressions()
                if isinstance(node, exp.Window) and node.alias:
                    pending += _named_window(node)
        return origins_of(found)

    def _parts(self, column: Tree) -> list[str]:
        return [self._name(part) for part in column.parts]

    def _name(self, identifier: Tree) -> str:
        """The name as the warehouse stores it."""
        if self._folds_case and isinstance(identifier, exp.Identifier):
            return str(self._dialect.normalize_identifier(identifier).name)
        return str(identifier.name)

    def _type(self, value: Tree) -> str:
        if isinstance(value, exp.Cast):
            return str(value.to.sql(self._dialect))
        if isinstance(value, exp.Count | exp.RowNumber):
            return "BIGINT"
        return "BOOLEAN" if isinstance(value, exp.Predicate | exp.Connector | exp.Boolean) else ""


def _ephemeral_name(cte_name: str) -> str | None:
    """dbt inlines an ephemeral model as `__dbt__cte__NAME`, and a few adapters vary that."""
    prefix, found, name = cte_name.lower().partition("cte__")
    if not (found and "dbt" in prefix):
        return None
    return name.removesuffix("__") if prefix == "dbt__" else name


def _path(table: Tree) -> list[str]:
    return [piece for part in table.parts for piece in part.name.split(".")]


def _star(projection: Tree) -> Tree:
    inner = projection.this if isinstance(projection, exp.Column) else projection
    return inner if isinstance(inner, exp.Star) else None


def _branches(operation: Tree) -> list[Tree]:
    """Generated SQL unions hundreds of branches, which would be as deep a recursion."""
    branches = [operation.expression]
    left = operation.this
    while type(left) is type(operation) and left.args.get("by_name") == operation.args.get(
        "by_name"
    ):
        branches.append(left.expression)
        left = left.this
    return [left, *reversed(branches)]


def _joined(scope: Scope) -> Relation:
    """What a bare `*` stands for. Columns joined with USING come first, and once."""
    if len(scope.sources) == 1:
        return scope.sources[0]
    columns = [column for source in scope.sources for column in source.columns]
    shared = dict.fromkeys(c.name.lower() for c in columns if c.name.lower() in scope.shared)
    merged = filter(None, (scope.resolve([name]) for name in shared))
    columns = [*merged, *(column for column in columns if column.name.lower() not in shared)]
    if any(source.unlisted for source in scope.sources):
        return Relation(columns, lambda name: origins_of([scope.unlisted(name)]))
    return Relation(columns)


def _named_window(window: Tree) -> list[Tree]:
    """The parts of the WINDOW clause that `OVER name` refers to."""
    select = window.parent_select
    return [
        part
        for named in (select and select.args.get("windows")) or ()
        if named.name.lower() == window.alias.lower()
        for part in named.iter_expressions()
    ]
