"""Keeping a job within its share of a table's capacity, and of each partition's."""

import asyncio
import time
from collections.abc import Callable, Hashable

from dynamop.model.rate import FULL_SPEED, Rate
from dynamop.model.schema import Capacity

PARTITION = Capacity(read=3000, write=1000)
Clock = Callable[[], float]
_SAVED_SECONDS = 0.25  # How much unused allowance may be spent in a burst.


class Bucket:
    """An allowance that may be overdrawn: whoever comes next waits until it is paid back."""

    def __init__(self, rate: float | None = None, clock: Clock = time.monotonic) -> None:
        self.rate, self._clock = rate, clock
        self._level, self._filled = 0.0, clock()
        self._queue = asyncio.Lock()

    def delay(self) -> float:
        now = self._clock()
        elapsed, self._filled = now - self._filled, now
        if self.rate is None:
            self._level = 0
            return 0
        self._level = min(self.rate * _SAVED_SECONDS, self._level + elapsed * self.rate)
        return max(0, -self._level / self.rate)

    def charge(self, amount: float) -> None:
        """A negative amount gives back what an estimate took too much."""
        self._level -= amount

    async def take(self, amount: float) -> None:
        if self.rate is not None:
            async with self._queue:
                while (delay := self.delay()) > 0:
                    await asyncio.sleep(min(delay, 0.2))  # Wakes to notice a new rate.
                self.charge(amount)


class Allowance:
    """Capacity units a second in one direction, for the table and for each of its partitions."""

    def __init__(self, clock: Clock) -> None:
        self.table, self._clock = Bucket(None, clock), clock
        self.per_partition: float | None = None
        self._partitions: dict[Hashable, Bucket] = {}

    def limit(self, table: float | None, per_partition: float | None) -> None:
        self.table.rate, self.per_partition = table, per_partition
        for bucket in self._partitions.values():
            bucket.rate = per_partition

    async def take(self, units_by_partition: dict[Hashable, float]) -> None:
        if self.per_partition is not None:
            if len(self._partitions) > 20_000:
                self._partitions = {key: bucket for key, bucket in self._partitions.items() if bucket.delay()}
            for partition, units in units_by_partition.items():
                if partition not in self._partitions:
                    self._partitions[partition] = Bucket(self.per_partition, self._clock)
                await self._partitions[partition].take(units)
        await self.table.take(sum(units_by_partition.values()))

    def correct(self, estimated: dict[Hashable, float], consumed: float) -> None:
        """Settle an estimate against what DynamoDB says that the call consumed."""
        total = sum(estimated.values())
        self.table.charge(consumed - total)
        for partition, units in estimated.items():
            if bucket := self._partitions.get(partition):
                bucket.charge((consumed - total) * units / total)


class Pacer:
    def __init__(self, capacity: Capacity, default: Rate = FULL_SPEED, clock: Clock = time.monotonic) -> None:
        self.capacity, self.default = capacity, default
        self.reads, self.writes = Allowance(clock), Allowance(clock)
        self._is_filtered = False
        # On a cluster, the part of the rate that is this task's, and whether others write its partitions.
        self.share, self.shares_partitions = 1.0, False
        self.set_rate(None)

    def will_read(self, capacity: float, is_filtered: bool) -> None:
        """`capacity` is that of the index that is read, which for a global one is its own."""
        self.capacity, self._is_filtered = Capacity(capacity, self.capacity.write), is_filtered
        self.set_rate(self.rate)

    def set_rate(self, rate: Rate | None) -> None:
        """A rate in items is kept by the runner, and lifts the limits on units.

        It cannot hold back a filter, which may read a whole table to find one item.
        """
        self.rate = rate = rate or self.default
        reading = self.default if rate.unit == "" and self._is_filtered else rate
        self.reads.limit(*self._units(reading, self.capacity.read, PARTITION.read))
        self.writes.limit(*self._units(rate, self.capacity.write, PARTITION.write))

    def _units(self, rate: Rate, table: float, partition: float) -> tuple[float | None, float | None]:
        amount = rate.amount * self.share
        if rate.unit == "%":
            return table * amount / 100, partition * (amount if self.shares_partitions else rate.amount) / 100
        return amount if rate.unit == "cu" else None, None
