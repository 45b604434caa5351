"""Whatever was stored, its export is a valid CloudEvent."""

import json
import random
import re
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import psycopg
import pytest

from support import npm
from support.helpers import append, column

SOURCES = [
    "syncsub", "my shop", "é/日本/😀", "100%", "%zz", "%41", "a#b#c", "a[1]",
    "1:x", ":", "a_b:c", "//", "//a@b@c", "http://host:port/", "http://[::1]/",
    "http://[nope]/", "http://[", "urn:a:b", "?", "#", "a\\b", "a\nb", '"<>"',
    "{x}|^`", "https://user@example.com:80/a?b=c#d", "a b", "a%20b",
    "https://example.com/é", "/subscriptions/{id}/topics/a"]
NAMES = [
    "traceparent", "a1", "7", "Upper", "snake_case", "", "é", "x" * 30, "id",
    "source", "type", "specversion", "time", "subject", "data", "data_base64",
    "datacontenttype", "dataschema", "schemaurl", "streamid", "position"]
VALUES = [
    None, True, 0, -2 ** 31, 2 ** 31, 1.5, 1e30, "", "text", "a\tb", "AQID",
    "AQ=", "text/plain", "https://example.com/s", [], [1], {}, {"a": None}]
TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z",
         "0001-01-01T14:00:00+14:00", "9999-12-31T11:59:59-12:00",
         "1883-01-01T00:00:00+05:45", "2024-02-29T12:00:00.5-08:00"]

# Made-up events in the shapes that these senders emit. Each has the attributes
# that the specification allows, and then those that it forbids.
SENDERS = {
    "Azure Blob Storage": ({
        "source": "/subscriptions/7e1/resourceGroups/shop/providers"
                  "/Microsoft.Storage/storageAccounts/scans",
        "type": "Microsoft.Storage.BlobCreated",
        "subject": "/blobServices/default/containers/in/blobs/März 1.pdf",
        "time": "2025-03-01T08:15:59.9999999Z", "data": {"contentLength": 9},
    }, {"dataschema": "#"}),
    "Azure's .NET client": ({
        "source": "Shop.Orders", "type": "Placed", "data_base64": "AAEC/w==",
        "time": "2025-03-01T08:15:00.1234567+00:00",
        "datacontenttype": "application/octet-stream",
    }, {"subject": "", "dataSchema": "#", "dataVersion": "2"}),
    "Google Eventarc": ({
        "source": "//cloudaudit.googleapis.com/projects/shop/logs/activity",
        "id": "projects/shop/logs/cloudaudit.googleapis.com%2Factivity9x1",
        "type": "google.cloud.audit.log.v1.written",
        "time": "2025-03-01T08:15:00.123456789Z",
        "recordedtime": "2025-03-01T08:14:59.987654321Z",
        "datacontenttype": "application/json; charset=utf-8",
        "dataschema": "https://example.com/audit/v1/Entry.json",
        "data": {"protoPayload": {"@type": "example.com/Audit"}},
    }, {"methodName": "tables.insert", "serviceName": "example.com"}),
    "Amazon EventBridge": ({
        "source": "arn:aws:s3:::shop-scans", "type": "Object Created",
        "time": "2025-03-01T08:15:00Z", "region": "eu-north-1",
        "data": {"object": {"key": "a+b.pdf"}},
    }, {"detail-type": "Object Created", "resources": ["arn:aws:s3:::a"]}),
    "Alibaba EventBridge": ({
        "source": "acs:oss", "type": "oss:ObjectCreated:PutObject",
        "subject": "acs:oss:cn-beijing:42:scans/发票.pdf",
        "time": "2025-03-01T16:15:00+08:00", "aliyunaccountid": "42",
        "aliyunpublishtime": "2025-03-01T16:15:00.250PRC",
        "datacontenttype": "application/json;charset=utf-8", "data": {},
    }, {}),
    "Knative": ({
        "source": "/apis/v1/namespaces/shop/kafkasources/orders#placed",
        "type": "dev.knative.kafka.event", "id": "partition:3/offset:17",
        "subject": "partition:3#17", "time": "0001-01-01T00:00:00Z",
        "knativeerrorcode": 502, "knativeerrordata": "",
        "datacontenttype": "text/plain", "data": "two\nlines",
    }, {"knativeerrordest": {"Host": "sink.shop"}}),
    "Dapr": ({
        "source": "checkout", "type": "com.dapr.event.sent", "topic": "orders",
        "pubsubname": "bus", "tracestate": "", "data": None,
    }, {"time": "", "datacontenttype": "", "offset": 2 ** 40}),
}


def sent_by(sender):
    allowed, forbidden = SENDERS[sender]
    return {"specversion": "1.0", "id": "1", **allowed, **forbidden}


def awkward_events(count):
    pick = random.Random(8)
    for _ in range(count):
        source = pick.choice([
            pick.choice(SOURCES), pick.choice(SOURCES) + pick.choice(SOURCES),
            "".join(pick.choices("a1:/?#[]@%. ", k=pick.randint(1, 8)))])
        optional = {
            "source": source, "subject": pick.choice(SOURCES),
            "data": pick.choice(VALUES), "time": pick.choice(TIMES),
            "metadata": {name: pick.choice(VALUES + SOURCES[:pick.randrange(
                len(SOURCES))]) for name in pick.sample(NAMES, 5)}}
        yield {"type": pick.choice(SOURCES), **{
            key: value for key, value in optional.items()
            if pick.random() < 0.7}}


def exported(conn, stream):
    return [event for event, in conn.execute(
        "SELECT syncsub_to_cloudevent(e) FROM syncsub_read(%s) e", [stream])]


@pytest.fixture
def exports(conn):
    conn.execute("SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German'")
    assert append(conn, "awkward", list(awkward_events(2000))) == 2000
    return exported(conn, "awkward")


def test_an_export_comes_back_unchanged(conn, exports):
    conn.execute("SELECT syncsub_truncate()")
    assert append(conn, "awkward", exports) == len(exports)
    again = exported(conn, "awkward")
    assert [int(event["position"]) for event in again] == column(
        conn, "SELECT global_position FROM syncsub_events ORDER BY 1")
    for before, after in zip(exports, again, strict=True):
        assert after == {
            "time": after["time"], **before, "position": after["position"]}


def test_every_export_has_its_time(conn, exports):
    assert column(conn, """
        SELECT bool_and((syncsub_to_cloudevent(e)->>'time')::timestamptz
                        IS NOT DISTINCT FROM time)
        FROM syncsub_events e""") == [True]


@pytest.mark.parametrize("host, valid", [
    ("::", True), ("fe80::1:2:3:4", True), ("2001:db8:1:2:3::1", True),
    ("::ffff:1.2.3.4", True), ("1:2:3:4:5:6:7:8", True), (":::", False),
    ("1:2:3:4::5:6:7:8", False), ("::1.2.3.256", False)])
def test_a_source_with_a_valid_ipv6_host_is_kept(conn, host, valid):
    source = f"http://[{host}]/a"
    conn.execute("SELECT syncsub_execute('s', %s)",
                 [json.dumps({"type": "T", "source": source})])
    assert column(conn, "SELECT syncsub_to_cloudevent(e)->>'source' = source"
                        " FROM syncsub_events e") == [valid]


def test_what_real_senders_emit_is_stored_whole(conn):
    for sender, (allowed, forbidden) in SENDERS.items():
        event = sent_by(sender)
        assert append(conn, sender, event) == 1, sender
        assert append(conn, sender, event) == 1, sender
        (row, time), = conn.execute(
            "SELECT to_jsonb(e), time AT TIME ZONE 'UTC'"
            " FROM syncsub_read(%s) e", [sender])
        export, = exported(conn, sender)

        if event.get("time"):
            # Python too cuts a time to the microsecond.
            sent = datetime.fromisoformat(event.pop("time"))
            assert time.replace(tzinfo=timezone.utc) == sent
            assert datetime.fromisoformat(export["time"]) == sent
        kept = {"specversion": "1.0", **row, **(row["metadata"] or {})}
        assert {name: kept[name] for name in event} == event

        for name in "time", "streamid", "streamversion", "position":
            del export[name]
        assert export == {name: value for name, value in event.items()
                          if name not in forbidden}


def test_what_cannot_be_stored_is_refused_by_its_cause(conn):
    for change, cause in [
        ({"time": "2025-03-01T08:15:00.1234567"}, '"time" .* no UTC offset'),
        ({"time": "2025-03-01T16:15:00.250PRC"}, '"time" .* an offset'),
        ({"time": 1740816900}, '"time" .* ISO 8601 string'),
        ({"specversion": "0.3"}, '"specversion" .* "1.0"'),
        ({"type": "x" * 1001}, '"type" .* too long'),
    ]:
        with pytest.raises(psycopg.Error, match=cause):
            conn.execute("SELECT syncsub_execute('s', %s)",
                         [json.dumps({**sent_by("Knative"), **change})])


def test_the_documented_batch_holds_every_event(conn):
    page = (Path(__file__).parents[2] / "docs/cloudevents.md").read_text()
    query, = re.findall(r"^SELECT .*jsonb_agg[^;]*", page, re.MULTILINE)
    assert column(conn, query) == [[]]
    assert append(conn, "s", [{"type": "T"}] * 1001) == 1001
    batch, = column(conn, query)
    assert [int(event["position"]) for event in batch] == list(range(1, 1002))


@pytest.mark.slow
def test_the_official_sdk_accepts_every_export(conn, exports, tmp_path):
    def objections(events):
        verdicts = json.loads(subprocess.check_output(
            ["node", "judge.mjs"], cwd=tmp_path, input=json.dumps(events),
            text=True, timeout=60))
        return [(verdict, event) for verdict, event
                in zip(verdicts, events, strict=True) if verdict]

    npm.install(Path(__file__).parent / "support/cloudevents_sdk", tmp_path)
    spoiled = [{**exports[0], **fault} for fault in [
        {"source": "my shop"}, {"Upper": 1}, {"time": "noon"}, {"id": ""}]]
    assert len(objections(spoiled)) == len(spoiled)
    assert objections(exports) == []

    assert append(conn, "real", list(map(sent_by, SENDERS))) == len(SENDERS)
    assert objections(exported(conn, "real")) == []


def test_a_subject_holds_the_longest_name_of_a_stored_object(conn):
    subject = "/blobServices/default/containers/c/blobs/" + "\u6587" * 1024
    event = {"specversion": "1.0", "id": "1", "source": "/storage",
             "type": "BlobCreated", "subject": subject}
    conn.execute("SELECT syncsub_execute('s', %s)", [json.dumps(event)])
    assert conn.execute("""SELECT syncsub_to_cloudevent(e) ->> 'subject'
                           FROM syncsub_read('s') e""").fetchall() == [
        (subject,)]
