"""Bringing a group of entities into line: read, plan, note our claims, then write."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Literal, NamedTuple, TypeVar

from metadata_assets.common.groups import groups
from metadata_assets.common.report import Report
from metadata_assets.model.log_view import LogView
from metadata_assets.sinks.openmetadata.client import Client, Json, RefusedError
from metadata_assets.sinks.openmetadata.config import OpenMetadataConfig
from metadata_assets.sinks.openmetadata.directory import Directory, Handle
from metadata_assets.sinks.openmetadata.graph import Graph
from metadata_assets.sinks.openmetadata.notebook import Claims, Notebook
from metadata_assets.sinks.openmetadata.places import Places
from metadata_assets.sinks.openmetadata.vocabulary import Vocabulary

R = TypeVar("R")

NO_MATCH = "Matches nothing in OpenMetadata yet"
GROUP_SIZE = 500
BULK_SIZE = 100
ATTEMPTS = 4  # when someone else edits the entity between our read and our write

# Each value yielded asks for the notebook to be saved before the work goes on.
Checkpoints = Iterator[None]
Mismatch = Literal["missing", "different"]


class Step(StrEnum):
    """In order: each needs what the ones before it wrote."""

    DEFINITION = "definition"
    ASSET = "asset"
    LINEAGE = "lineage"
    TEST = "test"
    RUN = "run"


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    body: object = None
    aspects: Collection[str] = ()  # those behind it; none means all of the entity's
    version: float | None = None  # of the entity as it was read
    kind: Mismatch = "different"
    bulk_fqn: str | None = None  # set if it may go in a bulk call


class Problem(NamedTuple):
    """A write that failed or, in a comparison, one that would be needed."""

    reason: str = ""
    aspects: Collection[str] = ()
    mismatch: Mismatch | None = None


Planner = Callable[[Claims], list[Write]]


@dataclass
class _Plan:
    urn: str
    planner: Planner
    claims: Claims
    writes: list[Write] = field(default_factory=list)


class Session:
    """One publication or, if `read_only`, one comparison, whose writes become differences."""

    def __init__(
        self,
        config: OpenMetadataConfig,
        log: LogView,
        notebook: Notebook,
        report: Report,
        *,
        merges: bool,
        read_only: bool,
    ) -> None:
        self.config = config
        self.notebook = notebook
        self.report = report
        self.read_only = read_only
        self.client = Client(config)
        self.places = Places(config, one_environment=merges)
        self.vocabulary = Vocabulary(self.client, config, read_only=read_only)
        self.directory = Directory(self.client, config)
        self.problems: dict[tuple[Step, str], list[Problem]] = defaultdict(list)
        self.waiting: set[str] = set()
        self._warned: set[tuple[str, str]] = set()
        self._log = log
        self._pool = ThreadPoolExecutor(config.max_threads)
        self._lacks_bulk: set[str] = set()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self.client.close()

    def forget(self) -> None:
        """Drop what was learnt for the rows just finished, so that memory stays level."""
        self.directory = Directory(self.client, self.config)
        self.problems.clear()

    def graph(self) -> Graph:
        return Graph(self._log, self.notebook)

    def handle(self, urn: str) -> Handle | None:
        place = self.places.of(urn)
        return self.directory.handle(place) if place else None

    def find_together(self, urns: Iterable[str]) -> None:
        """Only saves requests, so a refusal is left for `handle` to meet and pin on its entity."""
        with suppress(RefusedError):
            reads = self.directory.batched_reads(filter(None, map(self.places.of, urns)))
            futures = [self._pool.submit(read) for read in reads]
            wait(futures)
            for future in futures:
                future.result()

    def needed(self, step: Step, urn: str, other: str) -> Handle | None:
        """The table, topic or pipeline `other`, without which `urn` is incomplete."""
        if handle := self.handle(other):
            return handle
        if self.read_only and self.config.create_missing:
            self.problems[step, urn].append(Problem(mismatch="missing"))
        else:
            self.wait(urn, NO_MATCH, str(self.places.of(other)))
        return None

    def warn(self, message: str, context: str) -> None:
        if (message, context) not in self._warned:
            self._warned.add((message, context))
            self.report.warn(message, context)

    def wait(self, urn: str, message: str, context: str) -> None:
        """Something that `urn` needs is not in OpenMetadata yet. Later runs look again."""
        self.waiting.add(urn)
        self.warn(message, context)

    def each(
        self, step: Step, urns: Iterable[str], work: Callable[[str], R | None]
    ) -> dict[str, R]:
        """Work on one entity after another. One that is refused drops out."""
        results = ((urn, self._guarded(step, urn, partial(work, urn))) for urn in urns)
        return {urn: result for urn, result in results if result is not None}

    def at_once(
        self, step: Step, urns: Collection[str], work: Callable[[str], R | None]
    ) -> dict[str, R]:
        results = self._pool.map(lambda urn: self._guarded(step, urn, partial(work, urn)), urns)
        return {urn: r for urn, r in zip(urns, results, strict=True) if r is not None}

    def reconcile(self, step: Step, planners: Mapping[str, Planner]) -> Checkpoints:
        noted = self.notebook.read(step, planners)
        plans = self.at_once(
            step, planners, lambda urn: _planned(urn, planners[urn], Claims(noted[urn]))
        )
        busy = {urn: plan for urn, plan in plans.items() if plan.writes}
        if self.read_only:
            for urn, plan in busy.items():
                self.problems[step, urn] += [Problem("", w.aspects, w.kind) for w in plan.writes]
            return
        if busy:
            # Were we killed after a write, its values would pass for a person's and never go.
            for urn, plan in busy.items():
                self.notebook.write(step, urn, plan.claims.before | plan.claims.now)
            yield
            self._send_in_bulk(busy.values())
            self.at_once(step, busy, lambda urn: self._send(step, busy[urn]))
        for urn, plan in plans.items():
            if (step, urn) in self.problems:
                plan.claims.keep_all()
            if urn in busy or plan.claims.now != plan.claims.before:
                self.notebook.write(step, urn, plan.claims.now)
        yield

    def _guarded(self, step: Step, urn: str, work: Callable[[], R]) -> R | None:
        try:
            return work()
        except RefusedError as error:
            self.problems[step, urn].append(Problem(str(error)))
        except RecursionError:
            self.problems[step, urn].append(Problem("its fields or parents nest too deeply"))
        return None

    def _send(self, step: Step, plan: _Plan, attempt: int = 1) -> None:
        for write in plan.writes:
            try:
                self.client.send(write.method, write.path, write.body, version=write.version)
            except RefusedError as error:
                if error.status == 412 and attempt < ATTEMPTS:
                    plan.claims = Claims(plan.claims.before)
                    plan.writes = plan.planner(plan.claims)
                    return self._send(step, plan, attempt + 1)
                # Our own retry of a request can find its work done.
                if (write.method, error.status) not in (("POST", 409), ("DELETE", 404)):
                    self.problems[step, plan.urn].append(Problem(str(error), write.aspects))
        return None

    def _send_in_bulk(self, plans: Iterable[_Plan]) -> None:
        """What a bulk call does not confirm stays in its plan, to be sent or refused alone."""
        by_path = defaultdict(list)
        for plan in plans:
            if plan.writes[0].bulk_fqn:
                by_path[plan.writes[0].path].append(plan)
        calls = [group for same in by_path.values() for group in groups(same, BULK_SIZE)]
        list(self._pool.map(self._bulk_call, calls))

    def _bulk_call(self, plans: list[_Plan]) -> None:
        path = plans[0].writes[0].path
        if path in self._lacks_bulk:
            return
        try:
            bodies = [plan.writes[0].body for plan in plans]
            reply = self.client.send("PUT", f"{path}/bulk", bodies, params={"async": "false"})
        except RefusedError as error:
            if error.status in (404, 405):
                self._lacks_bulk.add(path)
            return
        all_passed = not reply.get("failedRequest") and reply.get("numberOfRowsPassed") == len(
            plans
        )
        passed = [response.get("request") for response in reply.get("successRequest") or []]
        for plan in plans:
            if all_passed or plan.writes[0].bulk_fqn in passed:
                del plan.writes[0]


def _planned(urn: str, planner: Planner, claims: Claims) -> _Plan:
    return _Plan(urn, planner, claims, planner(claims))


def deletion(collection: str, entity: Json) -> Write:
    """Soft, and with the tests that hang from it, so that a restore brings everything back."""
    return Write("DELETE", f"/{collection}/{entity['id']}?hardDelete=false&recursive=true")


def restoration(collection: str, entity: Json) -> Write:
    return Write("PUT", f"/{collection}/restore", {"id": entity["id"]}, kind="missing")
