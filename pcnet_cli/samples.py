"""The bundled synthetic data."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package; a clone has it alongside.
SAMPLE_DATA = next(path for path in (_PACKAGE / "sample_data", _PACKAGE.parent / "sample_data") if path.is_dir())
