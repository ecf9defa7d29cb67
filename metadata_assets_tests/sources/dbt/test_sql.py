import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.sources.dbt.lineage.messages import Parent, Question
from metadata_assets.sources.dbt.lineage.sql import answer

PARENTS = [
    Parent("a", ["db", "main", "a"], False, {"id": "int", "x": "text", "tags": "array"}, False),
    Parent("b", ["db", "main", "b"], False, {"id": "int", "y": "text"}, False),
    Parent("u", ["db", "main", "u"], False, {}, True),
    Parent("v", ["db", "main", "v"], False, {}, True),
    Parent("e", ["e"], True, {"total": "int"}, False),
]


def trace(sql, adapter="duckdb", expected=()):
    """Each output as `name=origin+origin`."""
    outputs = answer(Question(sql, adapter, PARENTS, list(expected))).outputs
    return " ".join(
        f"{output.name}={'+'.join(map('.'.join, output.origins))}" for output in outputs
    )


@pytest.mark.parametrize(
    ("sql", "lineage"),
    [
        ("select * from db.main.b", "id=b.id y=b.y"),
        ("with c as (select x as z from a), d as (select * from c) select * from d", "z=a.x"),
        ("with b as (select y as z from b) select * from b", "z=b.y"),
        ("with c (p, q) as (select * from b) select q from c", "q=b.y"),
        ("select x from a union all select y from b union select null", "x=a.x+b.y"),
        ("select x from a except select y from b", "x=a.x"),
        ("select x from a union by name select y from b", "x=a.x y=b.y"),
        ("select * from a join b using (id)", "id=a.id+b.id x=a.x tags=a.tags y=b.y"),
        ("select * from b natural join (select id from a)", "id=a.id+b.id y=b.y"),
        ("select b.* from a left join b using (id)", "id=b.id y=b.y"),
        ("select y from a join b on a.id = b.id where x = 'k'", "y=b.y"),
        ("select b.y from (a join b on true)", "y=b.y"),
        ("select * from b semi join a on true", "id=b.id y=b.y"),
        ("select * exclude (tags) replace (id + 1 as x) from a", "id=a.id x=a.id"),
        ("select * rename (y as z) from b", "id=b.id z=b.y"),
        ("select x || 'k' as p, p || 'k' as q from a", "p=a.x q=a.x"),
        ("select count(*) as n, case when id > 1 then x end as c from a", "n= c=a.id+a.x"),
        ("select sum(id) over w as s from a window w as (order by x)", "s=a.id+a.x"),
        ("select (select max(y) || x from b where b.id = a.id) as m from a", "m=a.x+b.y"),
        ("select l.z from a, lateral (select x as z) as l", "z=a.x"),
        ("select t from a, unnest(tags) as items (t)", "t=a.tags"),
        ("select list_transform(tags, t -> t + id) as l from a", "l=a.id+a.tags"),
        (
            "select a.x.upper() as p, y.lower().trim() as q, k.f(1) as r from a, b, u",
            "p=a.x q=b.y r=",
        ),
        ("select exists (select * from b where b.y = a.x) as e from a", "e=a.x+b.y"),
        (
            "select columns('^(id|x)$'), max(columns(['y'])) from a, (select y from b)",
            "id=a.id x=a.x y=b.y",
        ),
        ("select max(columns(* exclude (id))) from b", "y=b.y"),
        (
            "with c as (from a) unpivot c on id, x into name n value v",
            "tags=a.tags n=a.id+a.x v=a.id+a.x",
        ),
        ("from (unpivot b on y)", "id=b.id name=b.y value=b.y"),
        ("select p from (values (1)) as t (p)", "p="),
        ("select ID, A.X from A", "id=a.id x=a.x"),
        ("select k, x from u join a on true", "k=u.k x=a.x"),
        ("with c as (select * from u) select c.k from c join b on true", "k=u.k"),
        ("select k from (select * from u union all select * from v)", "k=u.k+v.k"),
        ("select k, v.j from u join v on true", "k= j=v.j"),
        ("select x from other.main.a", "x=other.main.a.x"),
        ("set threads = 1; select y from b; -- done", "y=b.y"),
        (
            "with recursive r as (select x from a union all select x || y from r, b) from r",
            "x=a.x+b.y",
        ),
        (
            "with __dbt__cte__e as (select id as total from a) select * from __dbt__cte__e",
            "total=e.total",
        ),
    ],
)
def test_columns_lead_to_their_tables(sql, lineage):
    assert trace(sql) == lineage


@pytest.mark.parametrize(
    ("adapter", "sql", "lineage"),
    [
        ("snowflake", 'select x:k::int as n, y as "Kept" from a, b', "N=a.x Kept=b.y"),
        ("snowflake", "select f.value:k as n from a, lateral flatten(input => tags) f", "N=a.tags"),
        ("snowflake", "select value as n from u, table(flatten(u.j))", "N=u.J"),
        ("snowflake", "select * from b pivot (sum(id) for y in ('k')) as p (k)", "k=b.id+b.y"),
        ("snowflake", "select n from a unpivot (n for label in (id, x))", "n=a.id+a.x"),
        ("bigquery", "select t.k as Kk, x.f from `db.main.a`, unnest(tags) t", "Kk=a.tags f=a.x"),
        ("bigquery", "select t from `db`.`main`.`a` as r, r.tags as t", "t=a.tags"),
        ("bigquery", "select date_trunc(k, month) as m from u", "m=u.k"),
        ("databricks", "select t from a lateral view explode(tags) as t", "t=a.tags"),
        ("databricks", "select explode(tags) as (k, w) from a", "k=a.tags w=a.tags"),
        ("databricks", "select * from stream(db.main.b) as s", "id=b.id y=b.y"),
        ("databricks", "select s.y from stream db.main.b s", "y=b.y"),
        ("snowflake", "select * ilike '%G_' from identifier('db.main.a')", "tags=a.tags"),
        ("clickhouse", "with id + 1 as n select n from main.a array join tags as t", "n=a.id"),
        (
            "bigquery",
            "select one.* from (select array_agg(t order by id limit 1)[offset(0)] one from b t)",
            "id=b.id y=b.y",
        ),
        (
            "bigquery",
            "select d.one.k, one.j from (select any_value(t) one from u t) d",
            "k=u.k j=u.j",
        ),
        ("postgres", "select x as Folded, id::text from a", "folded=a.x id=a.id"),
        ("redshift", "select datediff(day, k, j) as d from u", "d=u.j+u.k"),
        ("sqlserver", "select top 1 n = [x] from [db].[main].[a]", "n=a.x"),
        ("an_unknown_adapter", "select y from b", "y=b.y"),
    ],
)
def test_each_warehouse_has_its_dialect(adapter, sql, lineage):
    assert trace(sql, adapter) == lineage


def test_a_models_known_columns_are_found_behind_a_star_of_unknown_ones():
    assert trace("select * from u", expected=["k"]) == "k=u.k"
    assert trace("select * from u join v on true", expected=["k"]) == "k="


def test_columns_that_the_warehouse_names_are_found_in_the_catalog():
    totals = "select x, sum(id) from a group by x"
    pivot = "pivot a on x using sum(id) group by tags"

    assert trace(totals, "postgres", expected=["x", "sum"]) == "x=a.x sum=a.id"
    assert trace(totals, "postgres", expected=["stale", "sum"]) == "x=a.x"
    assert trace(pivot, expected=["tags", "web"]) == "tags=a.tags web=a.id+a.x"
    assert answer(Question(totals, "postgres", PARENTS, [])).has_more_columns


def test_generated_sql_can_be_long():
    branches = " union all ".join(["select x from a"] * 1500)
    chain = ", ".join(f"c{n + 1} as (select * from c{n})" for n in range(1500))

    assert trace(branches) == "x=a.x"
    assert trace(f"with c0 as (select x from a), {chain} select * from c1500") == "x=a.x"


WRAPPERS = [
    "select * from ({}) as t",
    "with c as ({}) select c.* from c join b on b.id = 1",
    "({}) union all select null, null",
    "select p, coalesce(q, null) as q from ({}) as t where p > q",
]


@given(st.lists(st.sampled_from(WRAPPERS), max_size=6))
def test_passing_columns_along_changes_no_lineage(wrappers):
    sql = "select id as p, x || k as q from a, u"
    for wrapper in wrappers:
        sql = wrapper.format(sql)

    assert trace(sql) == "p=a.id q=a.x+u.k"
