"""Which aspects a recipe copies, by URN and aspect name."""

from collections.abc import Iterator
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.report import Report
from metadata_assets.model.batch import is_among
from metadata_assets.model.urns import PREFIX
from metadata_assets.sources.datahub.config import DataHubSourceConfig, InstanceData


class AspectFilter:
    def __init__(self, config: DataHubSourceConfig) -> None:
        self._config = config
        self.withheld = sorted(set(get_args(InstanceData)) - set(config.include_instance_data))

    def allows(
        self, urns: pa.Array, aspects: pa.Array, report: Report | None = None
    ) -> pa.BooleanArray:
        """One flag for each row. With a report, count the others under the option to change."""
        allowed = pa.repeat(True, len(urns))
        for label, matches in self._exclusions(urns, aspects):
            left_out = pc.and_(allowed, matches)
            allowed = pc.and_not(allowed, left_out)
            if report:
                report.count(label, left_out.true_count)
        return allowed

    def _exclusions(
        self, urns: pa.Array, aspects: pa.Array
    ) -> Iterator[tuple[str, pa.BooleanArray]]:
        def of_type(pattern: str) -> pa.BooleanArray:
            return pc.match_substring_regex(urns, f"^{PREFIX}({pattern}):", ignore_case=True)

        withheld = self.withheld
        if pc.or_(of_type("|".join(withheld)), is_among(aspects, withheld)).true_count:
            for name in withheld:
                label = f"left out as {name} (include_instance_data copies it)"
                yield label, pc.or_(of_type(name), pc.equal(aspects, name))
        yield "left out by exclude_aspects", is_among(aspects, self._config.exclude_aspects)
        if not (pattern := self._config.urn_pattern).allows_everything:
            denied = [urn for urn in pc.unique(urns).to_pylist() if not pattern.allows(urn)]
            yield "left out by urn_pattern", is_among(urns, denied)
