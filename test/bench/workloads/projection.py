"""Append one event and upsert a projection, in one transaction."""

from collections.abc import Callable

from model import Comparison, Contestant, Script, Store, Workload
from stores import AMOUNT, PEER_NAMES, PEERS, STREAM, SYNCSUB, TYPE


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


SUBSCRIBED = contestant(SYNCSUB, SYNCSUB.append(1), f"""
    CREATE FUNCTION keep_balance(e syncsub_event) RETURNS void
    LANGUAGE plpgsql AS $$
    BEGIN
      {upsert("VALUES (e.stream_id, (e.data->>'amount')::numeric)")};
    END $$;
    SELECT syncsub_subscribe('balances', 'keep_balance', '{{{TYPE}}}')""")


def from_the_client(append: str) -> str:
    """What an application sends when its own code keeps the projection."""
    return (f"BEGIN;\n{append};\n"
            f"{upsert(f'VALUES ({STREAM}, :amount)')};\nCOMMIT")


def in_one_statement(append: str) -> str:
    """The least that a peer can be sent: hand-written SQL, in one trip."""
    variables, select, call = append.partition("SELECT")
    return (f"{variables}WITH appended AS ({select}{call}) "
            + upsert(f"SELECT {STREAM}, :amount FROM appended"))


def projection(name: str, combine: Callable[[str], str],
               target: float | None = None, clients: int = 1,
               durable: bool = False) -> Workload:
    contestants = [SUBSCRIBED]
    for peer in PEERS:
        append = peer.append(1)
        contestants.append(contestant(peer, Script(
            combine(append.text),
            {**append.variables, "amount": str(AMOUNT)})))
    return Workload(name, contestants, [Comparison(PEER_NAMES, target)],
                    clients=clients, durable=durable)


WORKLOADS = [
    projection("projection-1", from_the_client, target=2.0),
    projection("projection-one-statement", in_one_statement),
    projection("projection-8-durable", from_the_client,
               clients=8, durable=True),
]
