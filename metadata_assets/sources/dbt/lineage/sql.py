"""Follows every column of a query back to its tables, in one walk over sqlglot's tree.

sqlglot's own `qualify` and `lineage` rewrite the tree, walk it again for each column, and give up
on a query if one table's columns are unknown.
"""

import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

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
from metadata_assets.sources.dbt.lineage.trees import (
    Tree,
    branches_of,
    ephemeral_name,
    named_window,
    picked_row,
    pivot_parts,
    reads_table,
    receiver_parts,
    star_of,
    table_path,
    tested_rows,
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
_QUERIES = (exp.Query, exp.Pivot)  # DuckDB's PIVOT is a statement too
_TABLE_NAMES = ("identifier", "dot", "dynamicidentifier")  # unlike a table function
_FLATTEN_COLUMNS = ("seq", "key", "path", "index", "value", "this")

Ctes = dict[str, Relation]


@cache
def dialect_of(adapter: str) -> Dialect:
    return (Dialect.get(_DIALECTS.get(adapter, adapter)) or Dialect)()


def answer(question: Question) -> Answer:
    """Raises whatever sqlglot does for SQL that it cannot parse."""
    dialect = dialect_of(question.adapter)
    queries = [tree for tree in dialect.parse(question.sql) if isinstance(tree, _QUERIES)]
    if not queries:
        return Answer(error="it holds no SELECT")
    walk = _Walk(question, dialect)
    result = walk.query(queries[-1], {}, None)
    columns = _named_by_place(result, question.expected_columns)
    named = Relation(columns)
    hidden = (result.column(name) for name in question.expected_columns if not named.listed(name))
    outputs = [
        Output(column.name, column.type, sorted(column.origins))
        for column in [*columns, *filter(None, hidden)]
        if column.name
    ]
    has_more = result.unlisted is not None or not all(column.name for column in columns)
    return Answer(outputs, has_more, walk.other_tables(queries[-1]))


def _named_by_place(result: Relation, stored: list[str]) -> Sequence[Column]:
    """The warehouse names an expression that has no alias. The other columns must line up."""
    if result.unlisted or len(stored) != len(result.columns):
        return result.columns
    pairs = list(zip(result.columns, stored, strict=True))
    if any(column.name.lower() not in ("", name.lower()) for column, name in pairs):
        return result.columns
    return [column._replace(name=column.name or name) for column, name in pairs]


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
            return isinstance(node, exp.CTE) and ephemeral_name(node.alias) is not None

        tables = (node for node in tree.walk(prune=is_inlined) if isinstance(node, exp.Table))
        return sorted(
            {".".join(table_path(node)) for node in tables if node.db and not self._parent(node)}
        )

    def query(self, node: Tree, ctes: Ctes, outer: Scope | None) -> Relation:
        ctes = self._with(node, ctes, outer)
        if isinstance(node, exp.Select):
            return self._select(node, ctes, outer)
        if isinstance(node, exp.Except):  # the right side only takes rows away
            return self.query(node.this, ctes, outer)
        if isinstance(node, exp.SetOperation):
            branches = [self.query(branch, ctes, outer) for branch in branches_of(node)]
            return union(branches, by_name=bool(node.args.get("by_name")))
        if isinstance(node, exp.Subquery | exp.Paren):
            return self.query(node.this, ctes, outer)
        return self._source(node, ctes, Scope(outer))

    def _with(self, node: Tree, ctes: Ctes, outer: Scope | None) -> Ctes:
        if clause := node.args.get("with_"):
            ctes = dict(ctes)
            for cte in (cte for cte in clause.expressions if not cte.args.get("scalar")):
                inlined = self._ephemeral.get(ephemeral_name(cte.alias) or "")
                ctes[cte.alias.lower()] = inlined or self._cte(cte, ctes, outer)
        return ctes

    def _cte(self, cte: Tree, ctes: Ctes, outer: Scope | None) -> Relation:
        name, names = cte.alias.lower(), cte.alias_column_names
        # Not every warehouse asks for the word RECURSIVE.
        if isinstance(cte.this, exp.Union) and name not in ctes and reads_table(cte.this, name):
            anchor = self.query(branches_of(cte.this)[0], self._with(cte.this, ctes, outer), outer)
            ctes = {**ctes, name: anchor.renamed(names)}
        return self.query(cte.this, ctes, outer).renamed(names)

    def _select(self, node: Tree, ctes: Ctes, outer: Scope | None) -> Relation:
        scope = Scope(outer)
        if clause := node.args.get("from_"):
            self._add_source(clause.this, ctes, scope)
        self._add_joins(node, ctes, scope)
        for cte in node.ctes:
            if cte.args.get("scalar"):  # ClickHouse's `WITH expression AS name`
                scope.earlier[cte.alias.lower()] = Column(
                    cte.alias, self._origins(cte.this, ctes, scope)
                )

        columns: list[Column] = []
        unlisted: list[Callable[[str], Origins]] = []
        for projection in node.expressions:
            if expanded := self._many(projection, ctes, scope):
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
        is_group = isinstance(node, exp.Subquery | exp.Stream) and not node.alias
        if is_group and isinstance(node.this, exp.Table | exp.Subquery):  # (a join b), or STREAM a
            self._add_source(node.this, ctes, scope)
        else:
            relation = self._source(node, ctes, scope).renamed(node.alias_column_names)
            alias = node.alias_or_name
            for pivot in node.args.get("pivots") or ():
                relation, alias = self._pivot(pivot, relation, ctes), pivot.alias or alias
            scope.add(alias, relation)
        self._add_joins(node, ctes, scope)

    def _source(self, node: Tree, ctes: Ctes, scope: Scope) -> Relation:
        if isinstance(node, exp.Table) and node.this and node.this.key in _TABLE_NAMES:
            return self._table(node, ctes, scope)
        if isinstance(node, exp.Subquery):
            return self.query(node.this, ctes, scope.outer)
        if isinstance(node, exp.Lateral) and isinstance(node.this, exp.Query):
            return self.query(node.this, ctes, scope)
        if isinstance(node, exp.Pivot):
            return self._pivot(node, self._source(node.this, ctes, scope), ctes)
        is_flatten = isinstance(node.this, exp.Explode) and not node.args.get("view")
        names = _FLATTEN_COLUMNS if is_flatten and not node.alias_column_names else ()
        return function_rows(self._origins(node, ctes, scope), names)

    def _table(self, node: Tree, ctes: Ctes, scope: Scope) -> Relation:
        path = table_path(node)
        if len(path) == 1 and (cte := ctes.get(path[0].lower())):
            return cte
        if parent := self._parent(node):
            return parent
        if len(path) > 1 and scope.has_alias(path[0]):  # an array column, joined as a table
            return function_rows(origins_of([scope.resolve(path)]), ())
        return table(".".join(path), {}, has_more_columns=True)

    def _parent(self, node: Tree) -> Relation | None:
        return self._tables.get(tuple(part.lower() for part in table_path(node)))

    def _pivot(self, pivot: Tree, relation: Relation, ctes: Ctes) -> Relation:
        scope = Scope(None)
        scope.add("", relation)
        consumed, names = pivot_parts(pivot)
        origins = NOWHERE.union(*(self._origins(value, ctes, scope) for value in consumed))
        gone = {found.name.lower() for value in consumed for found in value.find_all(exp.Column)}
        kept = [column for column in relation.columns if column.name.lower() not in gone]
        if group := pivot.args.get("group"):
            kept = [
                column for key in group.expressions for column in self._outputs(key, ctes, scope)
            ]
        columns = [*kept, *(Column(name, origins) for name in names)]
        unlisted = relation.unlisted if names else lambda _: origins
        return Relation(columns, unlisted).renamed(pivot.alias_column_names)

    def _many(self, projection: Tree, ctes: Ctes, scope: Scope) -> Relation | None:
        """The columns of a projection that stands for several."""
        if star := star_of(projection):
            return self._expand(projection, star, ctes, scope)
        is_wrapped = isinstance(projection, exp.Func | exp.Binary)
        choice = projection.find(exp.Columns) if is_wrapped else None
        return self._choose(choice, ctes, scope) if choice else None

    def _expand(self, projection: Tree, star: Tree, ctes: Ctes, scope: Scope) -> Relation:
        if projection is star:
            relation = scope.star()
        elif projection.table.lower() in scope.aliases:
            relation = scope.aliases[projection.table.lower()]
        else:  # a struct's fields
            struct = scope.resolve([part.name for part in projection.parts[:-1]])
            relation = (struct and struct.row) or function_rows(origins_of([struct]), ())
        left_out = {column.name.lower() for column in star.args.get("except_") or ()}
        if pattern := star.args.get("ilike"):
            wanted = pattern.name.lower().replace("%", "*").replace("_", "?")
            names = {column.name.lower() for column in relation.columns}
            left_out |= names - set(fnmatch.filter(names, wanted))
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

    def _choose(self, choice: Tree, ctes: Ctes, scope: Scope) -> Relation:
        """DuckDB's `COLUMNS(...)`, given a star, a list or a pattern."""
        if star := star_of(choice.this):
            return self._expand(choice.this, star, ctes, scope)
        every = scope.star()
        if isinstance(choice.this, exp.Array):
            return Relation(
                [*filter(None, (every.column(n.name) for n in choice.this.expressions))]
            )
        if not choice.this.is_string:
            return Relation([], every.column_origins)
        matching = [column for column in every.columns if re.search(choice.name, column.name)]
        return Relation(matching, every.unlisted)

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
            picked = picked_row(value)
            row = scope.aliases.get(picked) if picked and not scope.listed([picked]) else None
            column = Column(name, self._origins(value, ctes, scope), self._type(value), row)
        if value is projection:
            yield column
        else:
            for alias in projection.expressions or [projection.args["alias"]]:
                yield column._replace(name=self._name(alias))

    def _origins(self, expression: Tree, ctes: Ctes, scope: Scope) -> Origins:
        found: list[Column | None] = []
        pending = [expression]
        while pending:
            node = pending.pop()
            if isinstance(node, exp.Column):
                is_row = isinstance(node.this, exp.Star)
                found.append(scope.resolve([node.table] if is_row else self._parts(node)))
            elif isinstance(node, exp.Exists) and isinstance(node.this, exp.Select):
                found += self.query(tested_rows(node.this), ctes, scope).columns
            elif isinstance(node, exp.Query):
                found += self.query(node, ctes, scope).columns
            elif isinstance(node, exp.Star):
                if not isinstance(node.parent, exp.Count):
                    found += scope.star().columns
            else:
                pending += node.iter_expressions()
                if isinstance(node, exp.Window) and node.alias:
                    pending += named_window(node)
                elif parts := receiver_parts(node):
                    found.append(scope.listed([part.name for part in parts]))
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
