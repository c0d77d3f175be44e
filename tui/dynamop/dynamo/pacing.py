"""Keeping a job within its share of a table's capacity, and of each partition's."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from dynamop.model.rate import FULL_SPEED, Rate
from dynamop.model.schema import PARTITION, Capacity

Clock = Callable[[], float]
_SAVED_SECONDS = 0.1  # How much unused allowance may be spent in a burst.
_STOPPING_SECONDS = 1.5
_KEYS_PLACED = 50_000  # More than are ever in flight.
# A throttled partition's pace is a share of its allowance. It is cut at each throttle, and grows back.
_LEAST_PACE, _CUT, _GROWTH_PER_SECOND, _SECONDS_BETWEEN_CUTS = 0.02, 0.7, 1.15, 0.3


class KeyRange(NamedTuple):
    """A part of the key space that is taken to be one physical partition."""

    number: int


class Bucket:
    """An allowance that may be overdrawn: whoever comes next waits until it is paid back."""

    def __init__(self, rate: float | None = None, clock: Clock = time.monotonic) -> None:
        self.rate, self._clock = rate, clock
        self._level, self._filled = 0.0, clock()
        self._queue, self._reserved = asyncio.Lock(), 0.0
        self.waits_until = math.inf  # Nobody waits past this time.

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
                while (delay := self.delay()) > 0 and self._clock() < self.waits_until:
                    await asyncio.sleep(min(delay, 0.2))  # Wakes to notice a new rate.
                self.charge(amount)

    def reserve(self, amount: float) -> float:
        """Charge it now, and return its place in line, to wait for."""
        self.delay()
        self.charge(amount)
        self._reserved += amount
        return self._reserved - amount

    async def wait_for(self, place: float) -> None:
        while self.rate is not None and self._clock() < self.waits_until:
            if (delay := self.delay() - (self._reserved - place) / self.rate) <= 0:
                return
            await asyncio.sleep(min(delay, 0.2))


class Allowance:
    """Capacity units a second in one direction, for the table and for each of its partitions.

    A partition is a KeyRange where the source could tell, and otherwise one partition key.
    """

    def __init__(self, clock: Clock, partition_limit: float = PARTITION.write) -> None:
        self.table, self._clock, self._partition_limit = Bucket(None, clock), clock, partition_limit
        self.per_partition: float | None = None
        self._partitions: dict[Hashable, Bucket] = {}
        self._ranges: dict[Hashable, KeyRange] = {}
        self._older_ranges: dict[Hashable, KeyRange] = {}
        self._slowed: dict[
            Hashable, tuple[float, float]
        ] = {}  # Each one's pace, and when it was cut to that.

    @property
    def is_by_partition(self) -> bool:
        return self.per_partition is not None or bool(self._slowed)

    def limit(self, table: float | None, per_partition: float | None) -> None:
        self.table.rate, self.per_partition = table, per_partition
        for partition, bucket in self._partitions.items():
            bucket.rate = self._rate_of(partition)

    def stop_waiting(self) -> None:
        for bucket in (self.table, *self._partitions.values()):
            bucket.waits_until = min(bucket.waits_until, self._clock() + _STOPPING_SECONDS)

    def place(self, partition_keys: Iterable[Hashable], key_range: KeyRange) -> None:
        if len(self._ranges) > _KEYS_PLACED:
            self._older_ranges, self._ranges = self._ranges, {}
        self._ranges.update(dict.fromkeys(partition_keys, key_range))

    def partition_for(self, partition_key: Hashable) -> Hashable:
        return self._ranges.get(partition_key) or self._older_ranges.get(partition_key, partition_key)

    def pace_of(self, partition: Hashable) -> float:
        if partition not in self._slowed:
            return 1
        pace, cut = self._slowed[partition]
        return min(1.0, pace * math.pow(_GROWTH_PER_SECOND, min(60, self._clock() - cut)))

    def slow(self, partitions: Iterable[Hashable]) -> None:
        """Replies to requests sent together report the same throttling, so they count once."""
        now = self._clock()
        for partition in partitions:
            if partition not in self._slowed or now - self._slowed[partition][1] > _SECONDS_BETWEEN_CUTS:
                self._slowed[partition] = max(_LEAST_PACE, self.pace_of(partition) * _CUT), now

    def _rate_of(self, partition: Hashable) -> float | None:
        pace = self.pace_of(partition)
        return self.per_partition if pace == 1 else (self.per_partition or self._partition_limit) * pace

    async def take(self, units_by_partition: dict[Hashable, float]) -> None:
        if self._slowed and self.pace_of(oldest := next(iter(self._slowed))) == 1:
            del self._slowed[oldest]
        if self.is_by_partition:
            if len(self._partitions) > 20_000:
                self._partitions = {key: bucket for key, bucket in self._partitions.items() if bucket.delay()}
            places = []  # In every line at once. Joining one after another would leave partitions idle.
            for partition, units in units_by_partition.items():
                if (rate := self._rate_of(partition)) is None:
                    continue
                if not (bucket := self._partitions.get(partition)):
                    bucket = self._partitions[partition] = Bucket(rate, self._clock)
                bucket.rate, bucket.waits_until = rate, self.table.waits_until
                places.append((bucket, bucket.reserve(units)))
            for bucket, place in places:
                await bucket.wait_for(place)
        await self.table.take(sum(units_by_partition.values()))

    def correct(self, estimated: dict[Hashable, float], consumed: float) -> None:
        """Settle an estimate against what DynamoDB says that the call consumed."""
        total = sum(estimated.values())
        self.table.charge(consumed - total)
        for partition, units in estimated.items():
            if self.is_by_partition and (bucket := self._partitions.get(partition)):
                bucket.charge((consumed - total) * units / total)


class Pacer:
    def __init__(self, capacity: Capacity, default: Rate = FULL_SPEED, clock: Clock = time.monotonic) -> None:
        self.capacity, self.default = capacity, default
        self.reads, self.writes = Allowance(clock, PARTITION.read), Allowance(clock)
        self.is_provisioned = False
        self._is_filtered = False
        # On a cluster, the part of the rate that is this task's, and whether others write its partitions.
        self.share, self.shares_partitions = 1.0, False
        self.set_rate(None)

    def will_read(self, capacity: float, is_filtered: bool) -> None:
        """`capacity` is that of the index that is read, which for a global one is its own."""
        self.capacity, self._is_filtered = Capacity(capacity, self.capacity.write), is_filtered
        self.set_rate(self.rate)

    def resize(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.set_rate(self.rate)

    def stop_waiting(self) -> None:
        """For a job that is stopping. At a tiny rate, even its few writes in flight would take minutes."""
        self.reads.stop_waiting()
        self.writes.stop_waiting()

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
