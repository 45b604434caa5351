"""Databases whose encoding is not UTF-8."""

import json

import pytest

from support.cluster import Database
from support.helpers import column
from support.psql_tools import run_tool

TEXTS = {"WIN1252": "5 €", "LATIN9": "5 €", "SQL_ASCII": "5 €",
         "LATIN1": "5 £ à", "EUC_JP": "5 円"}


@pytest.fixture(scope="module", params=TEXTS)
def encoded(request, session_cluster):
    """A database, a connection that speaks UTF-8, and a text that fits."""
    db = Database(session_cluster, f"encoded_{request.param}")
    db.cluster.run("createdb", "--template=template0",
                   "--encoding", request.param, db.name)
    with db.connect(client_encoding="UTF8") as conn:
        conn.execute("CREATE EXTENSION syncsub")
        yield db, conn, TEXTS[request.param]
    db.cluster.run("dropdb", "--force", db.name)


@pytest.fixture
def emptied(encoded, cluster):
    encoded[1].execute("SELECT syncsub_truncate()")
    return encoded


def as_json(value):
    # SQL_ASCII takes no Unicode escapes.
    return json.dumps(value, ensure_ascii=False)


def test_a_cloudevent_goes_in_and_out(emptied):
    _, conn, text = emptied
    conn.execute("SELECT syncsub_execute('s', %s)", [as_json({
        "specversion": "1.0", "id": "1", "type": "T", "source": text[2],
        "price": text, "bell": "\a"})])
    assert column(conn, "SELECT metadata FROM syncsub_events") == [
        {"price": text, "bell": "\a"}]
    export, = column(
        conn, "SELECT syncsub_to_cloudevent(e) FROM syncsub_events e")
    assert export["price"] == text and "bell" not in export
    assert export["source"] == "%" + text[2].encode().hex("%").upper()


def test_json_lines_with_byte_order_marks_go_in_and_out(emptied):
    db, conn, text = emptied
    run_tool(db, "import", input="".join(
        "\ufeff" + as_json({"stream_id": text, "id": end, "type": "T",
                            "data": text}) + end for end in ["\r\n", "\n"]))
    assert column(conn, "SELECT data FROM syncsub_events") == [text] * 2
    assert [(event["stream_id"], event["data"]) for event in map(
        json.loads, run_tool(db, "export").stdout.splitlines())] == [
            (text, text)] * 2


@pytest.mark.parametrize("encoded", ["EUC_JP"], indirect=True)
def test_a_character_that_the_encoding_lacks_is_refused(emptied):
    db, conn, text = emptied
    result = run_tool(db, "import", check=False, input="\n".join(
        as_json({"stream_id": "s", "id": id, "type": "T"})
        for id in [text, "😀"]))
    assert result.returncode != 0
    assert "line 2" in result.stderr and "no equivalent" in result.stderr
    assert column(conn, "SELECT count(*) FROM syncsub_events") == [0]
