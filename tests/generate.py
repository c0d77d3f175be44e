"""`python -m tests.generate` rewrites all that is generated: screenshots, snapshots and two docs pages."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def is_generating():
    return os.environ.get("GENERATE") == "1"


def check_or_write(path, text):
    if is_generating():
        (ROOT / path).write_text(text, "utf-8")
    assert text == (ROOT / path).read_text("utf-8"), f"{path} is stale: run python -m tests.generate"


if __name__ == "__main__":
    os.environ["GENERATE"] = "1"
    sys.exit(pytest.main(["-q", f"{ROOT}/tests/ui/test_views.py", f"{ROOT}/tests/docs/test_generated.py"]))
