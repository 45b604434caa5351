"""A valid call of each function of the release, for the store in old_store.

They are grouped by the lowest level that may make them, and succeed in order.
"""

import psycopg

from support.old_store import LEVELS

EVENT = """'{"type": "Other"}'"""
QUERY = """'[{"tags": ["z"]}]'"""
DECISION = """'pay', '{"type": "Other"}'"""

ARGUMENTS = {
    "reader": {
        "read": "'a'",
        "stream_version": "'a'",
        "read_all": "",
        "head": "",
        "dcb_read": QUERY,
        "wait": "'required', timeout => '0'",
        "replaying": "",
        "to_cloudevent": "(SELECT e FROM syncsub_events e LIMIT 1)",
    },
    "writer": {
        "execute": f"'other', {EVENT}",
        "execute_best_effort": f"'another', {EVENT}",
        "last_position": "",
        "decide": f"'decided', {DECISION}",
        "dcb_decide": f"{QUERY}, {DECISION}",
        "dcb_execute": EVENT,
        "dcb_execute_best_effort": EVENT,
    },
    "admin": {
        "import": f"'imported', {EVENT}",
        "create_model": "'trial'",
        "subscribe": "'trial', 'ignore', model => 'trial'",
        "pause": "'trial'",
        "resume": "'trial'",
        "stop": "'trial'",
        "start": "'trial'",
        "forget_missed": "'trial'",
        "catch_up": "'trial'",
        "rebuild": "'trial', 'reset_nothing'",
        "cancel": "'trial'",
        "shutdown": "'trial'",
        "redact": """1, '{"subject": "redacted"}'""",
        "delete_stream": "'large'",
    },
    "owner": {
        "truncate": "",
    },
}
PROCEDURES = {"execute_best_effort", "dcb_execute_best_effort", "catch_up",
              "rebuild"}
RELATIONS = ["events", "subscriptions", "models", "missed", "status"]


def calls(*levels):
    """Map each function's name to a statement; by default, of all levels."""
    return {
        f"syncsub_{name}": "{} syncsub_{}({})".format(
            "CALL" if name in PROCEDURES else "SELECT", name, arguments)
        for level in levels or ARGUMENTS
        for name, arguments in ARGUMENTS[level].items()}


def failure(conn, statement):
    """The error that the statement fails with, or None."""
    try:
        conn.execute(statement)
    except psycopg.Error as error:
        return error
    return None


def sqlstates(conn, statements):
    """Run those in the mapping, and give each that fails its SQLSTATE."""
    errors = {name: failure(conn, text) for name, text in statements.items()}
    return {name: error.sqlstate for name, error in errors.items() if error}


def assert_role_has_level(conn, role, level):
    """The role can make each call of that level, and none of a higher one."""
    higher = list(ARGUMENTS)[LEVELS.index(level) + 1:]
    selects = {name: f"SELECT * FROM syncsub_{name}" for name in RELATIONS}
    conn.execute(f"SET ROLE {role}")
    assert sqlstates(conn, {**selects, **calls()}) == dict.fromkeys(
        calls(*higher), "42501")
    conn.execute("RESET ROLE")


def assert_roles_have_their_levels(conn):
    for level in LEVELS:
        assert_role_has_level(conn, level, level)
