"""Tables as dataclasses of arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Table = TypeVar("Table", bound="Rows")


class Rows:
    """Base of dataclasses whose fields are arrays with a row for each item."""

    def columns(self: Any) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in dataclasses.fields(self)]

    def __len__(self) -> int:
        return len(self.columns()[0])

    def __getitem__(self: Table, rows: NDArray[np.int_ | np.bool_] | slice) -> Table:
        return type(self)(*(column[rows] for column in self.columns()))

    def __setitem__(self: Table, rows: NDArray[np.int_ | np.bool_], values: Table) -> None:
        for column, new in zip(self.columns(), values.columns()):
            column[rows] = new

    @classmethod
    def concatenate(cls: type[Table], parts: Sequence[Table]) -> Table:
        return cls(*map(np.concatenate, zip(*(part.columns() for part in parts))))
