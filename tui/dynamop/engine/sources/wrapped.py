"""A source that passes on another's pages."""

from typing import Any

from dynamop.engine.pipeline.parts import Source


class WrappedSource(Source):
    def __init__(self, source: Source) -> None:
        self.source, self.start = source, source.start
        self.drains, self.can_resume = source.drains, source.can_resume

    def cursor(self, position: Any) -> str:
        return self.source.cursor(position)

    def name_of(self, position: Any, place: Any) -> str:
        return self.source.name_of(position, place)

    def close(self) -> None:
        self.source.close()
