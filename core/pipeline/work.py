"""Running requests, reporting progress and noticing a cancellation."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from concurrent import futures
from dataclasses import dataclass, field, replace
from typing import Callable, Generic, Protocol, TypeVar

from ..api.engine import Answer, Progress, Request
from ..api.errors import CancelledError

Key = TypeVar("Key")
_POLL_SECONDS = 0.05


@dataclass
class Call(Generic[Answer]):
    """A request that a runner is working on. It keeps `progress` and `notices` up to date."""

    cancel: Callable[[], None]
    future: futures.Future[Answer] = field(default_factory=futures.Future)
    progress: Progress | None = None
    notices: list[str] = field(default_factory=list)


class Runner(Protocol):
    """Whatever answers requests: the engine's process, or threads of this one."""

    def submit(self, request: Request[Answer]) -> Call[Answer]: ...


class Reporter:
    """Whoever follows the work, and may cancel it. This one is nobody; front ends extend it."""

    def is_cancelled(self) -> bool:
        return False

    def show_progress(self, share: float) -> None:
        """`share` runs from 0 to 1."""

    def show_stage(self, text: str) -> None:
        """What is being done now."""

    def inform(self, text: str) -> None:
        """A fact for the log."""

    def warn(self, text: str) -> None:
        """Something that the user should not miss."""


@dataclass(frozen=True)
class Work:
    """A runner and a reporter, for the stretch of the whole job between `start` and `end`."""

    runner: Runner
    reporter: Reporter = field(default_factory=Reporter)
    start: float = 0.0
    end: float = 1.0
    _warned: set[str] = field(default_factory=set, compare=False)  # shared by its stages

    def stage(self, text: str, start: float, end: float) -> Work:
        """Announce a part of this work, which lies between two shares of it."""
        part = self.part(start, end)
        self.reporter.show_stage(text)
        part.advance(0)
        return part

    def part(self, start: float, end: float) -> Work:
        """As `stage`, but unannounced."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def advance(self, share: float) -> None:
        """Report the share of this work that is done, and stop here if it was cancelled."""
        self.check()
        self.reporter.show_progress(self._overall(share))

    def check(self) -> None:
        if self.reporter.is_cancelled():
            raise CancelledError("Cancelled.")

    def call(self, request: Request[Answer]) -> Answer:
        self.check()
        return self.wait(self.runner.submit(request))

    def wait(self, call: Call[Answer]) -> Answer:
        """Block until the answer comes, passing progress one way and cancellation the other."""
        shown, stage = None, ""
        try:
            while not futures.wait([call.future], _POLL_SECONDS).done:
                self.check()
                self._pass_on_notices(call)
                if (latest := call.progress) and latest is not shown:
                    shown = latest
                    self.advance(latest.fraction)
                    if latest.text not in ("", stage):
                        stage = latest.text
                        self.reporter.show_stage(stage)
        finally:
            if not call.future.done():
                call.cancel()
        self._pass_on_notices(call)
        return call.future.result()

    def call_each(
        self, requests: Iterable[tuple[Key, Request[Answer]]], ahead: int
    ) -> Iterator[tuple[Key, Answer]]:
        """Each key with its answer, in order. The next few requests are made in the meantime."""
        pending: collections.deque[tuple[Key, Call[Answer]]] = collections.deque()

        def oldest() -> tuple[Key, Answer]:
            key, call = pending.popleft()
            return key, self.wait(call)

        try:
            for key, request in requests:
                self.check()
                pending.append((key, self.runner.submit(request)))
                if len(pending) > ahead:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            for _, call in pending:
                call.cancel()

    def _pass_on_notices(self, call: Call[Answer]) -> None:
        for text in call.notices:
            if text not in self._warned:
                self._warned.add(text)
                self.reporter.warn(text)

    def _overall(self, share: float) -> float:
        return self.start + share * (self.end - self.start)
