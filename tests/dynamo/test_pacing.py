"""Pacing, on a clock that only sleeping moves."""

import asyncio
import json

import pytest

from dynamop.dynamo import pacing
from dynamop.dynamo.gate import Gate
from dynamop.dynamo.pacing import Bucket, KeyRange, Pacer
from dynamop.dynamo.refusals import Refusal
from dynamop.model.rate import parse_rate
from dynamop.model.schema import Capacity


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    async def sleep(self, seconds):
        self.now += seconds + 1e-9


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(pacing.asyncio, "sleep", clock.sleep)
    return clock


async def test_a_rate_holds_and_an_idle_spell_earns_only_a_short_burst(clock):
    bucket = Bucket(500, clock)
    clock.now = 1000
    await asyncio.gather(*(bucket.take(25) for _ in range(200)))
    assert clock.now - 1000 == pytest.approx(10, rel=0.05)


async def test_a_new_rate_reaches_a_caller_that_is_already_waiting(clock, monkeypatch):
    async def sleep(seconds):
        bucket.rate = None
        await clock.sleep(seconds)

    bucket = Bucket(1, clock)
    monkeypatch.setattr(pacing.asyncio, "sleep", sleep)
    await bucket.take(1000)
    await bucket.take(1)
    assert clock.now < 1


@pytest.mark.parametrize(
    ("rate", "partitions", "consumed", "units_a_second"),
    [("50%", 100, 25, 2000), ("50%", 1, 25, 500), ("50%", 1, 100, 500), ("200cu", 100, 100, 200)],
)
async def test_a_share_holds_for_the_table_and_each_partition(
    clock, rate, partitions, consumed, units_a_second
):
    writes = Pacer(Capacity(read=1, write=4000), parse_rate(rate), clock).writes
    for call in range(1000):
        estimate = {call % partitions: 25}
        await writes.take(estimate)
        writes.correct(estimate, consumed)
    assert 1000 * consumed / clock.now == pytest.approx(units_a_second, rel=0.02)


@pytest.mark.parametrize(("is_filtered", "reads"), [(False, None), (True, 50)])
def test_a_rate_in_items_does_not_let_a_filter_run_free(is_filtered, reads):
    pacer = Pacer(Capacity(read=9000, write=9000), parse_rate("50%"))
    pacer.will_read(100, is_filtered)
    pacer.set_rate(parse_rate("500"))
    assert (pacer.reads.table.rate, pacer.writes.table.rate) == (reads, None)


async def test_fewer_requests_fly_after_a_throttle_and_more_again_later():
    gate = Gate()
    for _ in range(100):
        await gate.enter()
        gate.answered(0.01)
    wide = gate.limit

    for _ in range(50):  # Replies that come together count once.
        gate.throttled()
    narrow = gate.limit
    for _ in range(1000):
        gate.answered(0.01)

    assert wide / 2 < narrow < gate.limit < wide


async def test_a_throttled_range_slows_alone_and_then_recovers(clock):
    writes = Pacer(Capacity(read=1, write=4000), parse_rate("50%"), clock).writes

    async def seconds_for(key_range):
        began = clock.now
        for _ in range(40):
            await writes.take({key_range: 25})
        return clock.now - began

    writes.slow([KeyRange(0)])
    assert await seconds_for(KeyRange(0)) > 2.3 > 2.1 > await seconds_for(KeyRange(1))
    clock.now += 10
    assert await seconds_for(KeyRange(0)) < 2.1


def test_the_widest_throttling_reason_is_the_one_told():
    arn = "arn:aws:dynamodb:eu-west-1:111111111111:table/orders"
    reasons = [
        {"reason": "TableWriteKeyRangeThroughputExceeded", "resource": arn},
        {"reason": "IndexWriteProvisionedThroughputExceeded", "resource": f"{arn}/index/byTeam"},
    ]
    refusal = Refusal(400, json.dumps({"ThrottlingReasons": reasons}).encode())
    assert refusal.throttling_reason == ("the provisioned capacity of the index byTeam", False)
