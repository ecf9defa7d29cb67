"""The `console` sink: the complete current state, one JSON record to a line."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from metadata_assets.common.errors import RecipeError
from metadata_assets.common.options import Options
from metadata_assets.common.report import Report
from metadata_assets.model.batch import to_proposals
from metadata_assets.model.log_view import LogView
from metadata_assets.sinks.base import Backlog, Difference, Receipt, Sink


class ConsoleSinkConfig(Options):
    pass


class ConsoleSink(Sink[ConsoleSinkConfig]):
    config_type = ConsoleSinkConfig
    kind = "json"
    remote = False
    revisits = True

    def address(self) -> str:
        return "output"

    def check(self, report: Report) -> None:
        pass

    def publish(self, backlog: Backlog, report: Report) -> Iterator[Receipt]:
        with suppress(BrokenPipeError):  # as under `head`; the next run prints it all again
            for batch in backlog.log.current():
                for row in to_proposals(batch):
                    # As ASCII, so that no value can hold a line break or steer the terminal.
                    record = {"urn": row.urn, "aspect": row.aspect, "value": json.loads(row.value)}
                    print(json.dumps(record))
                report.count("aspects printed", len(batch))
        deque(backlog.batches(), maxlen=0)  # walked, so that its rows count as sent
        yield Receipt(backlog.end_row)

    def compare(self, expected: LogView, merges: bool, report: Report) -> Iterator[Difference]:
        raise RecipeError("What the console sink printed cannot be read back. Use the file sink.")
