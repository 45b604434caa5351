"""A prepared receive or ack holds its events as an open transaction does."""

import pytest

from support.helpers import column, write

TAKE = "SELECT stream_version FROM syncsub_receive('p', 1)"
TAKE_AND_ACK = "SELECT syncsub_ack(receipt) FROM syncsub_receive('p', 1)"


@pytest.mark.parametrize("work, end, then", [
    (TAKE, "COMMIT", []), (TAKE, "ROLLBACK", [1]),
    (TAKE_AND_ACK, "COMMIT", [2]), (TAKE_AND_ACK, "ROLLBACK", [1])])
def test_nobody_else_gets_the_stream_until_it_ends(conn, work, end, then):
    conn.execute("SELECT syncsub_subscribe('p', NULL, mode => 'pull')")
    write(conn, "a")
    write(conn, "a")
    conn.execute(f"BEGIN; {work}; PREPARE TRANSACTION 'consumer'")
    meanwhile = column(conn, TAKE)
    conn.execute(f"{end} PREPARED 'consumer'")
    assert meanwhile == []
    assert column(conn, TAKE) == then
