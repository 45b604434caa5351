"""Append events and upsert a projection, in one transaction."""

from collections.abc import Callable
from dataclasses import replace

from model import Comparison, Contestant, Script, Store, Workload
from stores import AMOUNT, PEER_NAMES, PEERS, PLPGSQL, STREAM, SYNCSUB, TYPE


def upsert(rows: str) -> str:
    return (f"INSERT INTO balances {rows} ON CONFLICT (account)"
            " DO UPDATE SET balance = balances.balance + excluded.balance")


def contestant(store: Store, script: Script, setup: str = "") -> Contestant:
    """The projection must equal a fold over the events, before and after."""
    fold = ("SELECT stream, sum((data->>'amount')::numeric)"
            f" FROM ({store.events}) AS events GROUP BY stream")
    return Contestant(
        store.name, store, script,
        setup=f"""
            CREATE TABLE balances (account text PRIMARY KEY,
                                   balance numeric NOT NULL);
            INSERT INTO balances {fold};
            ANALYZE balances;
            {setup}""",
        check=f"SELECT NOT EXISTS ({fold} EXCEPT TABLE balances)")


def upsert_event(event: str) -> str:
    return upsert(
        f"VALUES ({event}.stream_id, ({event}.data->>'amount')::numeric)")


def subscribed(count: int, parameter: str, statement: str,
               language: str = "plpgsql") -> Contestant:
    body = statement if language == "sql" else f"BEGIN {statement}; END"
    return contestant(SYNCSUB, SYNCSUB.append(count), f"""
        CREATE FUNCTION keep_balance({parameter}) RETURNS void
        LANGUAGE {language} AS $$ {body} $$;
        SELECT syncsub_subscribe('balances', 'keep_balance', '{{{TYPE}}}')""")


SUBSCRIBED = subscribed(1, "e syncsub_event", upsert_event("e"))
AGGREGATING = subscribed(100, "events syncsub_event[]", upsert(
    "SELECT stream_id, sum((data->>'amount')::numeric)"
    " FROM unnest(events) GROUP BY stream_id"))
TRIGGER = "row-trigger"


def triggered(count: int) -> Contestant:
    setup = f"""
        CREATE FUNCTION keep_balance() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
          {upsert_event("NEW")};
          RETURN NULL;
        END $$;
        CREATE TRIGGER balances AFTER INSERT ON events FOR EACH ROW
        WHEN (NEW.type = '{TYPE}') EXECUTE FUNCTION keep_balance()"""
    return replace(contestant(PLPGSQL, PLPGSQL.append(count), setup),
                   name=TRIGGER)


def from_the_client(append: str) -> str:
    """What an application sends when its own code keeps the projection."""
    return (f"BEGIN;\n{append};\n"
            f"{upsert(f'VALUES ({STREAM}, :amount)')};\nCOMMIT")


def in_one_statement(append: str) -> str:
    """The least that a peer can be sent: hand-written SQL, in one trip."""
    variables, select, call = append.partition("SELECT")
    return (f"{variables}WITH appended AS ({select}{call}) "
            + upsert(f"SELECT {STREAM}, :amount FROM appended"))


def peers(combine: Callable[[str], str]) -> list[Contestant]:
    appends = {peer: peer.append(1) for peer in PEERS}
    return [contestant(peer, Script(
        combine(append.text), {**append.variables, "amount": str(AMOUNT)}))
        for peer, append in appends.items()]


FIELD = [SUBSCRIBED, *peers(from_the_client), triggered(1)]

WORKLOADS = [
    Workload("projection-1", FIELD,
             [Comparison(PEER_NAMES, 2.15), Comparison([TRIGGER], 1.2)]),
    Workload("projection-1-sql",
             [subscribed(1, "e syncsub_event", upsert_event("e"), "sql"),
              *peers(from_the_client)], [Comparison(PEER_NAMES, 2.15)]),
    Workload("projection-one-statement",
             [SUBSCRIBED, *peers(in_one_statement)], [Comparison(PEER_NAMES)]),
    Workload("projection-100", [AGGREGATING, triggered(100)],
             [Comparison([TRIGGER], 2.0)], events=100),
    Workload("projection-8-durable", FIELD,
             [Comparison(PEER_NAMES, 2.0), Comparison([TRIGGER])],
             clients=8, durable=True),
    Workload("projection-8-one-statement",
             [SUBSCRIBED, *peers(in_one_statement)], [Comparison(PEER_NAMES)],
             clients=8, durable=True),
]
