"""A warm writer frees its old copy of the subscriptions after each switch."""


def test_switches_do_not_grow_a_writer(conn):
    conn.execute("""
        CREATE FUNCTION idle(syncsub_event) RETURNS void LANGUAGE sql AS '';
        SELECT syncsub_subscribe('idle', 'idle');
    """)

    def copies_after(rounds):
        for switch in ("pause", "resume") * rounds:
            conn.execute(f"SELECT syncsub_{switch}('idle')")
            conn.execute("""SELECT syncsub_execute('s', '{"type": "T"}')""")
        return conn.execute("""
            SELECT count(*) FROM pg_backend_memory_contexts
            WHERE name = 'syncsub subscriptions'""").fetchone()[0]

    assert 0 < copies_after(1) == copies_after(50)
