"""Job folders of earlier formats, read as the current one. Nothing else knows of those formats."""

import os
from pathlib import Path
from typing import Any

from dynamop.engine.pipeline import numbered


def _state_name(mark: Any, command: str) -> str:
    """Format 1 kept each sink's state by its position, but the state's shape tells whose it is."""
    if isinstance(mark, dict):
        return "cluster" if "shares" in mark else "parts" if "token" in mark else "file"
    if isinstance(mark, list):
        return "increment" if command == "pipe" else "columns"
    return "checksum" if isinstance(mark, str) else "database"


def upgrade_checkpoint(checkpoint: dict[str, Any], command: str) -> None:
    if isinstance(marks := checkpoint.get("marks"), list):
        states = [mark for mark in marks if mark is not None]
        names = [_state_name(mark, command) for mark in states]
        if names[:1] == ["database"]:  # The rejects file came first, and its state is a size too.
            names[0] = "rejects"
        if names[:1] == ["cluster"]:
            states[0]["list_sizes"] = {"rejects": states[0].pop("rejects_size", 0)}
        checkpoint["marks"] = dict(zip(numbered(names), states, strict=True))


def upgrade_files(folder: Path, has_backup: bool, fingerprints: Path) -> None:
    """With --no-backup, format 1 still kept whole items, to know its own writes."""
    whole = folder / "backup.jsonl"
    if not has_backup and whole.exists():
        os.replace(whole, fingerprints)
