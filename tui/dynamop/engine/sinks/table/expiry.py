"""Counting written items whose TTL has passed, which DynamoDB deletes within days."""

import time
from collections.abc import Sequence

import msgspec

from dynamop.engine.pipeline.page import Page
from dynamop.engine.pipeline.parts import Counter
from dynamop.model.values import split_attributes

_FIVE_YEARS = 5 * 365 * 86_400  # DynamoDB leaves an item alone if its TTL is older than this.


class ExpiryCounter(Counter):
    def __init__(self, attribute: str) -> None:
        self._attribute = attribute

    def expired(self, items: Sequence[bytes]) -> int:
        now = time.time()
        values = (split_attributes(item).get(self._attribute) for item in items)
        moments = (msgspec.json.decode(value).get("N") for value in values if value)
        return sum(now - _FIVE_YEARS < float(moment) < now for moment in moments if moment)

    def count(self, page: Page) -> None:
        what = f"had a TTL ({self._attribute}) in the past, so DynamoDB will delete them soon"
        page.counts.note(what, self.expired(page.items))
