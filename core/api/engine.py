"""What every conversation with the engine is made of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

Answer = TypeVar("Answer")


class Request(Generic[Answer]):
    """Base of the dataclasses that ask the engine for an `Answer`.

    A request is served by its entry in `HANDLERS` of the module `core.<service>`. Requests for one
    service run in turn, on every core, unless they are `parallel`: those get one core each.
    """

    service: ClassVar[str]
    parallel: ClassVar[bool] = False


@dataclass(frozen=True)
class Ask:
    id: int
    request: Request[Any]


@dataclass(frozen=True)
class Cancel:
    id: int


@dataclass(frozen=True)
class Started:
    """The engine's first message."""

    memory_limit: int | None  # bytes, where `ulimit` or a job scheduler has set one


@dataclass(frozen=True)
class GpuLost:
    """This engine can no longer use the GPU, but a new one might."""


@dataclass(frozen=True)
class Notice:
    """Something about a request that the user should not miss."""

    id: int
    text: str


@dataclass(frozen=True)
class Progress:
    id: int
    fraction: float
    text: str


@dataclass(frozen=True)
class Done:
    id: int
    answer: Any


@dataclass(frozen=True)
class Failed:
    id: int
    error: str  # the name of a class in `errors`
    text: str


@dataclass(frozen=True)
class Description:
    python: str
    device: str
    packages: dict[str, str]


@dataclass(frozen=True)
class Describe(Request[Description]):
    service = "engine.status"
