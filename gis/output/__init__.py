"""Writing layers so that a failure leaves what was there, and a success leaves other layers."""

from .layer_file import vector_file
from .paths import unused_path
from .sink import Sink
from .sources import refuse_replacing

__all__ = ["Sink", "refuse_replacing", "unused_path", "vector_file"]
