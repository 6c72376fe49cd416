"""Where the checkout and the program under test are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("TRIVET_BIN") or ROOT / "build" / "trivet").resolve()
