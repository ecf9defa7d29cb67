"""What is asked of a worker process about one model's SQL, and what it answers."""

from msgspec import Struct

# A column of a table. The table is a parent's unique id, or its name as the SQL has it.
Origin = tuple[str, str]


class Parent(Struct, array_like=True):
    unique_id: str
    path: list[str]  # database, schema and table in lower case; or an ephemeral model's names
    is_ephemeral: bool
    columns: dict[str, str]  # types by name
    has_more_columns: bool


class Question(Struct, array_like=True):
    sql: str
    adapter: str
    parents: list[Parent]
    expected_columns: list[str]  # in order; looked for behind a `*` of unknown columns


class Output(Struct, array_like=True):
    name: str
    type: str
    origins: list[Origin]


class Answer(Struct, array_like=True):
    outputs: list[Output] = []
    has_more_columns: bool = True
    other_tables: list[str] = []  # named in the SQL, but no parents
    error: str | None = None
