"""Start the engine with `python -I launch.py`, whatever the plugin's folder is called."""

import importlib
import importlib.util
import sys
from pathlib import Path

_OLDEST_PYTHON = (3, 11)

if sys.version_info < _OLDEST_PYTHON:
    raise SystemExit("its interpreter must be Python {}.{} or later".format(*_OLDEST_PYTHON))

# Also in the processes that load examples for training, which import this file.
_ROOT = Path(__file__).resolve().parents[2]
_SPEC = importlib.util.spec_from_file_location("roofpin", _ROOT / "__init__.py")
if _SPEC is None:
    raise SystemExit(f"{_ROOT} is not the RoofPin plugin.")
sys.modules["roofpin"] = importlib.util.module_from_spec(_SPEC)

if __name__ == "__main__":
    importlib.import_module("roofpin.core.engine.server").serve_standard_streams()
