"""Valid Avro schemas of every shape, with names reused and recursion."""

from itertools import count

from hypothesis import strategies as st

PRIMITIVES = ["boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL = [
    {"type": "int", "logicalType": "date"},
    {"type": "long", "logicalType": "timestamp-micros"},
    {"type": "string", "logicalType": "uuid"},
    {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
]
LEAVES = ["primitive", "logical", "enum", "fixed", "reference"]


@st.composite
def avro_records(draw):
    records, numbers = [], count()

    def record(depth):
        namespace = draw(st.sampled_from(["shop", "shop.eu"]))
        name = f"R{next(numbers)}"
        records.append(f"{namespace}.{name}")
        fields = [
            {"name": f"f{number}", "type": any_type(depth - 1)}
            for number in range(draw(st.integers(1, 3)))
        ]
        return {"type": "record", "name": name, "namespace": namespace, "fields": fields}

    def of_kind(kind, depth):
        return {
            "primitive": lambda: draw(st.sampled_from(PRIMITIVES)),
            "logical": lambda: draw(st.sampled_from(LOGICAL)),
            "enum": lambda: {"type": "enum", "name": f"E{next(numbers)}", "symbols": ["A"]},
            "fixed": lambda: {"type": "fixed", "name": f"F{next(numbers)}", "size": 4},
            "reference": lambda: draw(st.sampled_from(records)),
            "record": lambda: record(depth),
            "array": lambda: {"type": "array", "items": any_type(depth - 1)},
            "map": lambda: {"type": "map", "values": any_type(depth - 1)},
        }[kind]()

    def any_type(depth):
        kinds = LEAVES + (["record", "record", "array", "map"] if depth > 0 else [])
        if draw(st.booleans()):
            return of_kind(draw(st.sampled_from(kinds)), depth)
        # A union cannot hold one type twice, which each of these pairs might give.
        alike = {"logical": "primitive", "reference": "record"}
        branches = st.lists(
            st.sampled_from(kinds), min_size=1, max_size=3, unique_by=lambda k: alike.get(k, k)
        )
        union = [of_kind(kind, depth) for kind in draw(branches)]
        return draw(st.sampled_from([union, ["null", *union], [*union, "null"]]))

    return record(3)
