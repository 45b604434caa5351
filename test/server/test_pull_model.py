"""Random calls on a pull subscription, against a model of what is allowed.

The model does not say which events a call gets. It says which it may get, and
when it must get some. See support/helpers.py for other seeds.
"""

import random
import time
from collections import Counter, namedtuple
from dataclasses import dataclass

import pytest
from psycopg.types.json import Jsonb

from support.helpers import SEED, column, outcome

STREAMS = ["a", "b", "c", "d", "e", None]
SHORT_LEASE = 0.03  # 1 ms, and the extra that any lease gets
BACK_OFF = (0.1, 3)  # the least and the most
HOUR = 3600

Row = namedtuple("Row", "receipt attempt replaying position")


@dataclass(eq=False)
class Event:
    position: int
    stream: str
    state: str  # waiting, imported, failed, done or forgotten
    replaying: bool
    failures: int = 0
    not_before: float = 0
    due_by: float = 0
    suspect: bool = False  # it was in a batch whose lease ran out
    may_be_held: bool = False


@dataclass(eq=False)
class Lease:
    receipt: str
    events: list  # the unfinished ones
    alone: bool
    short: bool
    partition: int


def partition_of(stream, count):
    """CRC-32C, mixed by the last step of MurmurHash3."""
    crc = 0xFFFFFFFF
    for byte in (stream or "").encode():
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    crc = (crc ^ crc >> 16) * 0x85EBCA6B & 0xFFFFFFFF
    crc = (crc ^ crc >> 13) * 0xC2B2AE35 & 0xFFFFFFFF
    return (crc ^ crc >> 16) % count


class Model:
    """Each session has its own cache of the log, so calls alternate."""

    def __init__(self, sessions, dice, skips):
        self.sessions, self.dice, self.skips = sessions, dice, skips
        self.conn = sessions[0]
        self.events, self.leases, self.spent = {}, [], []
        self.revoked = []  # events that a consumer may still be working on
        self.last = 0
        self.options = {"partitions": 16, "max_attempts": None}
        self.short_leases_end = 0
        self.happened = Counter()

        for _ in range(3):
            self.write()
        for event in self.events.values():
            event.replaying = True
        self.call("""SELECT syncsub_subscribe(
            'p', NULL, '{Wanted}', 'data::boolean', 'pull', replay => true,
            on_error => %s)""", "skip" if skips else "rollback")

    def call(self, query, *arguments):
        """The rows, or the SQLSTATE of the failure."""
        def run():
            cursor = self.conn.execute(query, arguments)
            return cursor.fetchall() if cursor.description else []
        result = outcome(run)
        print(" ".join(query.split())[:45], *arguments, "->", result)
        return result

    def do(self, query, *arguments):
        result = self.call(query, *arguments)
        assert isinstance(result, list)
        return result

    def having(self, *states):
        return [e for e in self.events.values() if e.state in states]

    def line(self, stream):
        """The stream's events that must be dealt with in order."""
        blocking = ["imported"] if self.skips else ["imported", "failed"]
        return [e for e in self.having("waiting", *blocking)
                if e.stream == stream]

    def partitions_in_force(self):
        return column(self.conn, "SELECT count(*) FROM syncsub_partitions")[0]

    def fail(self, event, earliest, latest):
        if event.state == "forgotten":
            return
        event.failures += 1
        event.not_before, event.due_by = earliest, latest
        limit = self.options["max_attempts"] or (1 if self.skips else None)
        if limit and event.failures >= limit:
            event.state = "failed"
            self.happened["dead letter"] += 1

    def finish(self, lease, count):
        for event in lease.events[:count]:
            if event.state != "forgotten":
                event.state = "done"
        del lease.events[:count]

    def end(self, lease):
        self.leases.remove(lease)
        self.spent.append(lease.receipt)

    def note_takeovers(self, began, repartitioned):
        """Find out which of the expired leases a receive has ended."""
        for lease in [lease for lease in self.leases if lease.short]:
            with self.conn.transaction(force_rollback=True):
                result = self.call("SELECT syncsub_ack(%s, 0)", lease.receipt)
            if result != "SY005":
                assert result == [("",)]
                continue
            self.end(lease)
            first = lease.events[0]
            self.happened["expiry alone" if lease.alone else "expiry"] += 1
            if not lease.alone:
                for event in lease.events:
                    event.suspect = True
            elif not repartitioned or self.do("""
                SELECT true FROM syncsub_misses
                WHERE global_position = %s AND attempts > %s
            """, first.position, first.failures):
                self.fail(first, began + BACK_OFF[0],
                          time.time() + BACK_OFF[1])

        # The old partitions take with them what they knew of expiries.
        if repartitioned:
            for event in self.events.values():
                event.suspect = False

    def check_batch(self, rows, max_count):
        batch = [self.events[row.position] for row in rows]
        positions = [row.position for row in rows]
        assert positions == sorted(set(positions))
        assert len(rows) <= max_count
        assert {row.receipt for row in rows} == {rows[0].receipt}
        assert rows[0].receipt not in self.spent
        for row, event in zip(rows, batch):
            assert event.state == "waiting"
            assert event.not_before <= time.time()
            assert (row.attempt, row.replaying) == (
                event.failures + 1, event.replaying)
            assert len(rows) == 1 or not (event.failures or event.suspect)
        for stream in {event.stream for event in batch}:
            given = [event for event in batch if event.stream == stream]
            assert given == self.line(stream)[:len(given)]
            assert not [event for lease in self.leases
                        for event in lease.events if event.stream == stream]
        return batch

    def check_nothing_to_give(self, began, count):
        taken = {lease.partition for lease in self.leases if not lease.short}
        if taken and count != self.options["partitions"]:
            return
        for stream in STREAMS:
            if partition_of(stream, count) in taken:
                continue
            for first in self.line(stream)[:1]:
                assert first.state != "waiting" or first.due_by > began

            # What does not arrive is on show.
            assert {e.position for e in self.line(stream)} <= set(
                self.missed())

    def missed(self):
        return dict(self.conn.execute(
            "SELECT global_position, reason FROM syncsub_missed").fetchall())

    def check_missed(self):
        missed = self.missed()
        for stream in STREAMS:
            troubled = False
            for event in self.line(stream):
                event.may_be_held |= troubled
                troubled |= (event.position in missed or event.failures > 0)
        for event in self.events.values():
            reason = missed.pop(event.position, None)
            if event.state in ("failed", "imported"):
                assert reason == event.state, event
            elif event.state != "waiting":
                assert reason is None, event
            elif event.failures:
                assert reason == "retrying", event
            elif reason:
                assert reason in ("held", "retrying"), event
                assert event.may_be_held, event

                # Events that are held after an expiry may come together.
                event.suspect = reason == "retrying"
        assert missed == {}

    # The steps.

    def write(self, imported=False):
        stream = self.dice.choice(STREAMS)
        kinds = self.dice.choices(
            [("Wanted", True), ("Wanted", False), ("Other", True)], [8, 1, 1],
            k=self.dice.randint(1, 4))
        events = Jsonb([
            {"type": type, "data": data, "id": str(self.last + n)}
            for n, (type, data) in enumerate(kinds)])
        if imported:
            self.do("SELECT syncsub_import(%s, %s)", stream, events)
        elif stream:
            self.do("SELECT syncsub_execute(%s, %s)", stream, events)
        else:
            self.do("SELECT syncsub_dcb_execute(%s)", events)
        for kind in kinds:
            self.last += 1
            if kind == ("Wanted", True):
                self.events[self.last] = Event(
                    self.last, stream, "imported" if imported else "waiting",
                    replaying=imported, may_be_held=imported)
                print(self.events[self.last])

    def import_events(self):
        self.write(imported=True)

    def receive(self, short=False):
        max_count = self.dice.choice([1, 2, 3, 100, 100])
        time.sleep(max(0, self.short_leases_end - time.time()))
        before, began = self.partitions_in_force(), time.time()
        rows = [Row(*row) for row in self.do("""
            SELECT receipt, attempt, replaying, global_position
            FROM syncsub_receive('p', %s, %s)
        """, max_count, "1ms" if short else "1h")]
        count = self.partitions_in_force()
        self.note_takeovers(began, count != before)
        if count != before:
            self.happened["repartition"] += 1
            assert self.leases == []
        if not rows:
            self.check_nothing_to_give(began, count)
            return None

        batch = self.check_batch(rows, max_count)
        lease = Lease(rows[0].receipt, batch, len(batch) == 1, short,
                      partition_of(batch[0].stream, count))
        self.leases.append(lease)
        self.note_renewal(lease)
        return lease

    def note_renewal(self, lease):
        if lease.short:
            self.short_leases_end = time.time() + SHORT_LEASE

    def receive_briefly(self):
        lease = self.receive(short=True)

        # The next back-off would be long, and the test with it.
        if lease and lease.events[0].failures > 1:
            self.ack(lease)

    def ack(self, lease):
        self.do("SELECT syncsub_ack(%s)", lease.receipt)
        self.finish(lease, len(lease.events))
        self.end(lease)

    def ack_part(self, lease):
        """With none of the events, this only renews the lease."""
        count = self.dice.randint(0, len(lease.events))
        self.do("SELECT syncsub_ack(%s, %s)", lease.receipt,
                lease.events[count - 1].position if count else 0)
        self.finish(lease, count)
        self.note_renewal(lease)
        if not lease.events:
            self.end(lease)

    def nack(self, lease):
        event = self.dice.choice(lease.events)
        delay = HOUR if self.dice.random() < 0.1 else 0
        began = time.time()
        self.do("SELECT syncsub_nack(%s, %s, 'no', %s)",
                lease.receipt, event.position, f"{delay}s")
        self.finish(lease, lease.events.index(event))
        self.fail(event, began + delay, time.time() + delay)
        self.end(lease)

    def answer_for_another_event(self, lease):
        unfinished = [event.position for event in lease.events]
        position = self.dice.randint(
            max(1, unfinished[0] - 2), unfinished[-1] + 2)
        if position not in unfinished:
            assert self.call(self.some_answer(), lease.receipt,
                             position) == "22023"

    def answer_again(self):
        if self.spent:
            assert self.call(
                self.some_answer(), self.dice.choice(self.spent[-5:]),
                self.dice.randint(1, self.last)) == "SY005"

    def some_answer(self):
        return self.dice.choice(["SELECT syncsub_ack(%s, %s)",
                                 "SELECT syncsub_nack(%s, %s, 'no')"])

    def roll_back(self):
        with self.conn.transaction(force_rollback=True):
            for lease in self.leases:
                self.do(self.some_answer(), lease.receipt,
                        self.dice.choice(lease.events).position)
            self.do("SELECT count(*) FROM syncsub_receive('p')")

    def redact(self, lease):
        """A long lease would keep its partition to the end of the test."""
        if lease.short:
            position = self.dice.choice(lease.events).position
            self.do("SELECT syncsub_redact(%s, %s)", position,
                    Jsonb({"metadata": {"redacted": len(self.spent)}}))
            assert self.call(
                "SELECT syncsub_ack(%s)", lease.receipt) == "SY005"
            self.revoked += lease.events
            self.end(lease)

    def catch_up(self, out_of_order=None):
        if out_of_order is None:
            out_of_order = self.dice.random() < 0.5
        missed = self.missed()

        def overtake(events):
            return any(
                later.stream and later.stream == self.events[position].stream
                and later.position > position and later.position not in missed
                and later.state != "forgotten"
                for position in missed for later in events)

        overtaken = overtake(self.having("done") + [
            event for lease in self.leases for event in lease.events])
        assert self.skips or not overtaken
        result = self.call(
            "CALL syncsub_catch_up('p', out_of_order => %s)", out_of_order)
        if result == "55000":
            assert not out_of_order
            assert overtaken or overtake(self.revoked)
            return
        assert isinstance(result, list)
        assert out_of_order or not overtaken
        for event in self.having("failed", "imported", "waiting"):
            event.state, event.not_before, event.due_by = "waiting", 0, 0

    def forget(self):
        missed = sorted(self.missed())
        positions = self.dice.sample(missed, min(len(missed), 1))
        assert self.do("SELECT syncsub_forget_missed('p', %s::bigint[])",
                       positions) == [(len(positions),)]
        for position in positions:
            self.events[position].state = "forgotten"

    def configure(self):
        change = self.dice.choice([
            {"partitions": self.dice.choice([1, 1, 2, 3, 16, 256])},
            {"max_attempts": self.dice.choice([None, 1, 2, 3])}])
        print(change)
        self.do("SELECT syncsub_configure('p', %s)", Jsonb(change))
        self.options.update(change)

    def step(self):
        steps = {self.write: 14, self.import_events: 2, self.receive: 26,
                 self.receive_briefly: 6, self.answer_again: 2,
                 self.roll_back: 2, self.catch_up: 4, self.forget: 4,
                 self.configure: 3}
        answers = {self.ack: 14, self.ack_part: 8, self.nack: 12,
                   self.answer_for_another_event: 4, self.redact: 2}
        choices = {**steps, **(answers if self.leases else {})}
        step, = self.dice.choices(list(choices), choices.values())
        self.conn = self.dice.choice(self.sessions)
        if step in answers:
            step(self.dice.choice(self.leases))
        else:
            step()
        self.check_missed()

    def drain(self):
        for lease in list(self.leases):
            self.ack(lease)
        self.catch_up(out_of_order=True)
        while (lease := self.receive()) or self.having("waiting"):
            if lease:
                self.ack(lease)
            else:
                time.sleep(0.05)
            self.check_missed()
        assert self.do("""
            SELECT lag, missed, problem, syncsub_wait('p', timeout => '0')
            FROM syncsub_status""") == [(0, 0, None, True)]


@pytest.mark.parametrize("skips", [False, True], ids=["hold", "skip"])
@pytest.mark.parametrize("run, steps", [
    (0, 250), *(pytest.param(run, 500, marks=pytest.mark.slow)
                for run in range(1, 5))])
def test_consumers_get_what_the_model_allows(db, conn, skips, run, steps):
    with db.connect() as other:
        model = Model([conn, other], random.Random(f"{SEED} {run} {skips}"),
                      skips)
        for _ in range(steps):
            model.step()
        model.drain()
    print(model.happened)
    assert model.having("done")


@pytest.mark.parametrize("first", ["forgotten", "failed"])
def test_a_catch_up_ends_a_delay_behind_another_miss(conn, first):
    """Chance seldom shows this above."""
    def receive():
        return conn.execute("""
            SELECT receipt, global_position FROM syncsub_receive('p', 1)
        """).fetchone()

    def nack(delay):
        conn.execute("SELECT syncsub_nack(%s, %s, 'no', %s)",
                     [*receive(), delay])

    conn.execute("""
        SELECT syncsub_subscribe('p', NULL, mode => 'pull',
                                 on_error => 'skip')""")

    # A receive looks at the log or at the misses first, at random.
    for stream in "abcdefgh":
        conn.execute("""
            SELECT syncsub_execute(%s, '[{"type": "T"}, {"type": "T"}]'),
                   syncsub_configure('p', %s)
        """, [stream, Jsonb({"max_attempts": 1 if first == "failed" else 9})])
        nack("1h")
        conn.execute("SELECT syncsub_configure('p', %s)",
                     [Jsonb({"max_attempts": 9})])
        if first == "forgotten":
            conn.execute("SELECT syncsub_forget_missed('p')")
        nack("1h")
        conn.execute("CALL syncsub_catch_up('p')")
        while delivery := receive():
            conn.execute("SELECT syncsub_ack(%s)", delivery[:1])
        assert conn.execute("TABLE syncsub_missed").fetchall() == []
