"""Filter: a transform whose scripts say whether to keep each item."""

from dynamop.engine.commands.transform_ import prepare

__all__ = ["prepare"]
