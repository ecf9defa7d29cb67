"""The process that parses SQL: one question a line in, one answer a line out.

Only ending a process can stop a parser that does not finish, so this one ends itself.
"""

import faulthandler
import gc
import sys

import msgspec
from sqlglot.errors import ParseError

from metadata_assets.sources.dbt.lineage.messages import Answer, Question
from metadata_assets.sources.dbt.lineage.sql import answer, dialect_of

MAX_RECURSION = 5_000


def main(timeout_seconds: float) -> None:
    sys.setrecursionlimit(MAX_RECURSION)
    gc.freeze()
    gc.set_threshold(50_000)
    for line in sys.stdin.buffer:
        question = msgspec.json.decode(line, type=Question)
        dialect_of(question.adapter)  # loading it is no part of the model's time
        faulthandler.dump_traceback_later(timeout_seconds, exit=True)
        reply = _attempt(question)
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
        sys.stdout.buffer.flush()


def _attempt(question: Question) -> Answer:
    try:
        return answer(question)
    except ParseError as error:
        where = error.errors[0] if error.errors else {}
        return Answer(error=f"line {where.get('line')}: {where.get('description')}"[:200])
    except Exception as error:  # no SQL, however odd, may cost more than its own lineage
        return Answer(error=f"{type(error).__name__}: {error}"[:200])


if __name__ == "__main__":
    main(float(sys.argv[1]))
