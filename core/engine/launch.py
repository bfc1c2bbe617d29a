"""Start the engine with `python -I launch.py`, whatever the plugin's folder is called."""

import importlib
import importlib.util
import sys
from pathlib import Path

_OLDEST_PYTHON = (3, 11)


def main() -> None:
    if sys.version_info < _OLDEST_PYTHON:
        raise SystemExit("its interpreter must be Python {}.{} or later".format(*_OLDEST_PYTHON))
    root = Path(__file__).resolve().parents[2]
    spec = importlib.util.spec_from_file_location("roofpin", root / "__init__.py")
    if spec is None:
        raise SystemExit(f"{root} is not the RoofPin plugin.")
    sys.modules["roofpin"] = importlib.util.module_from_spec(spec)
    importlib.import_module("roofpin.core.engine.server").serve_standard_streams()


if __name__ == "__main__":
    main()
