"""Random sessions, run against both the server and oracle.py.

SYNCSUB_SEEDS=500 runs seeds 0 to 499. A failure prints the session's calls.
"""

import itertools
import os
import random
from dataclasses import asdict

import psycopg
import pytest
from psycopg.types.json import Jsonb

from support.oracle import FILTERS, Failure, Oracle, Subscription

SEEDS = int(os.environ.get("SYNCSUB_SEEDS", 6))
STEPS = 250
IDS = ["B", "a", "c", "d", "e"]
MODELS = ["default", "other"]
TYPES = ["T", "U", "V"]

SCHEMA = """
CREATE TABLE delivered (turn serial, id text, numbers int[]);

CREATE FUNCTION run(steps jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE step jsonb;
BEGIN
  FOR step IN SELECT jsonb_array_elements(steps) LOOP
    CASE step->>0
      WHEN 'execute' THEN PERFORM syncsub_execute(step->>1, step->2);
      WHEN 'import_' THEN PERFORM syncsub_import(step->>1, step->2);
      WHEN 'pause' THEN PERFORM syncsub_pause(step->>1);
      WHEN 'resume' THEN PERFORM syncsub_resume(step->>1);
      WHEN 'fail' THEN RAISE 'scripted failure';
      WHEN 'attempt' THEN
        BEGIN PERFORM run(step->1); EXCEPTION WHEN OTHERS THEN END;
    END CASE;
  END LOOP;
END $$;

CREATE FUNCTION handle(id text, events syncsub_event[]) RETURNS void
LANGUAGE sql AS $$
  INSERT INTO delivered (id, numbers)
    SELECT $1, array_agg((data->'n')::int) FROM unnest(events);
  SELECT run(data->'script'->$1) FROM unnest(events);
$$;
""" + "".join(f"""
CREATE FUNCTION one_{id}(syncsub_event) RETURNS void LANGUAGE plpgsql
  AS $$ BEGIN PERFORM handle('{id}', ARRAY[$1]); END $$;
CREATE FUNCTION many_{id}(syncsub_event[]) RETURNS void LANGUAGE plpgsql
  AS $$ BEGIN PERFORM handle('{id}', $1); END $$;
""" for id in IDS)


class Dice(random.Random):
    """Makes up calls."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = itertools.count(1)

    def pick(self, **weights):
        return self.choices(list(weights), list(weights.values()))[0]

    def write(self, depth):
        return [self.choice("xyz"), [
            {"type": self.choice(TYPES), "data": {
                "n": next(self.numbers),
                "script": {id: self.steps(depth) for id in IDS
                           if self.random() < 0.25 / (depth + 1)}}}
            for _ in range(self.choice([0, 1, 1, 1, 2, 2, 3]))]]

    def steps(self, depth):
        return [self.step(depth) for _ in range(self.randint(1, 2))]

    def step(self, depth):
        deeper = depth < 3
        name = self.pick(execute=8 * deeper, attempt=5 * deeper, fail=4,
                         import_=deeper, pause=0.3, resume=1)
        if name == "attempt":
            return [name, [["execute", *self.write(depth + 1)],
                           self.step(depth + 1)]]
        if name in ("execute", "import_"):
            return [name, *self.write(depth + 1)]
        return [name] if name == "fail" else [name, self.choice(IDS)]

    def subscription(self, model):
        kind = self.pick(rollback=4, skip=5, required=1)
        return Subscription(
            takes_array=self.random() < 0.3,
            types=self.choice([None, self.sample(TYPES, self.randint(1, 2))]),
            filter=self.choice([None, *FILTERS]),
            on_error="skip" if kind == "skip" else "rollback",
            required=kind == "required",
            exclusive=self.random() < 0.2,
            model=model)

    def call(self, store):
        free = [id for id in IDS if id not in store.states]
        name = self.pick(
            execute=45, import_=3, subscribe=12 * len(free), pause=3,
            resume=8, cancel=3, forget_missed=1, stop=1.5, start=3,
            shutdown=0.5, create_model=4)
        if name in ("execute", "import_"):
            return [name, *self.write(0)]
        if name == "subscribe":
            return [name, self.choice(free),
                    self.subscription(self.choice(MODELS))]
        if name in ("pause", "resume", "cancel", "forget_missed"):
            return [name, self.choice(IDS)]
        return [name, self.choice(MODELS)]


def statement(name, first, second=None):
    if name == "subscribe":
        handler = ("many_" if second.takes_array else "one_") + first
        return """
            SELECT syncsub_subscribe(
                %(id)s, %(handler)s, %(types)s, %(filter)s,
                on_error => %(on_error)s, required => %(required)s,
                exclusive => %(exclusive)s, model => %(model)s)
        """, {"id": first, "handler": handler, **asdict(second)}
    if second is None:
        return f"SELECT syncsub_{name}(%s)", [first]
    return f"SELECT syncsub_{name.rstrip('_')}(%s, %s)", [first, Jsonb(second)]


class Session:
    """Takes each step on both sides, and compares the outcomes."""

    def __init__(self, conn):
        self.conn = conn
        self.oracle = Oracle()
        self.marks = []  # the store at BEGIN, and at each savepoint

    def control(self, command):
        print(command)
        self.conn.execute(command)

    def open(self):
        self.control("SAVEPOINT s" if self.marks else "BEGIN")
        self.marks.append(self.oracle.store.copy())

    def keep(self):
        self.marks.pop()
        self.control("RELEASE s" if self.marks else "COMMIT")

    def undo(self):
        self.oracle.store = self.marks.pop()
        self.control("ROLLBACK TO s; RELEASE s" if self.marks else "ROLLBACK")

    def call(self, name, *arguments):
        print(name, *arguments)
        before = self.oracle.store.copy()
        try:
            expected = getattr(self.oracle, name)(*arguments)
        except Failure as failure:
            with pytest.raises(psycopg.Error) as raised:
                self.conn.execute(*statement(name, *arguments))
            assert raised.value.sqlstate == failure.sqlstate, raised.value
            self.oracle.store = before
            if self.marks:
                self.undo()
        else:
            result, = self.conn.execute(
                *statement(name, *arguments)).fetchone()
            assert result == ("" if expected is None else expected)

    def rows(self, query):
        return self.conn.execute(query).fetchall()

    def check(self):
        store = self.oracle.store
        events = self.rows("""
            SELECT stream_id, stream_version, data->'n'
            FROM syncsub_events ORDER BY global_position""")
        delivered = self.rows(
            "SELECT id, numbers FROM delivered ORDER BY turn")
        missed = self.rows("""
            SELECT subscription_id, data->'n', reason FROM syncsub_missed
            LEFT JOIN syncsub_events USING (global_position)""")

        # Delivered plus missed is matched: each once, and in position order.
        gaps = {(id, n): reason for id, n, reason in missed}
        assert gaps.keys() <= set(store.matched)
        for id in IDS:
            assert [n for to, ns in delivered if to == id for n in ns] == [
                n for to, n in store.matched
                if to == id and (id, n) not in gaps]

        assert events == store.events
        assert delivered == store.delivered
        assert gaps == store.missed
        assert dict(self.rows(
            "SELECT model, state FROM syncsub_models")) == store.models
        assert sorted(self.rows(
            "SELECT id, state, missed FROM syncsub_status")) == [
                (id, state, sum(to == id for to, _ in gaps))
                for id, state in sorted(store.states.items())]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_session(conn, seed):
    conn.execute(SCHEMA)
    dice = Dice(seed)
    session = Session(conn)
    for _ in range(STEPS):
        depth = len(session.marks)
        move = dice.pick(call=20, check=2, open=3, keep=2 * depth, undo=depth)
        arguments = dice.call(session.oracle.store) if move == "call" else []
        getattr(session, move)(*arguments)
    while session.marks:
        session.keep()
    session.check()
    assert session.oracle.store.delivered
