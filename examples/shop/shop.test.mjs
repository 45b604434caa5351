// These tests empty the event store of the database that PGDATABASE names.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, beforeEach, test } from "node:test";
import pg from "pg";
import {
  Refused, closeOrder, execute, payOrder, placeOrder, receiveStock, runMailer, sendBatch, transact,
} from "./shop.mjs";

assert.ok(process.env.PGDATABASE, "set PGDATABASE to a database that the tests may empty");
const pool = new pg.Pool({ options: "-c deadlock_timeout=50ms" });
const rows = async (text, values) => (await pool.query({ text, values, rowMode: "array" })).rows;
const stock = async () => Object.fromEntries(await rows("SELECT * FROM stock"));
const bind = (events) => rows("SELECT syncsub_execute('s', $1)", [events]);

/** Runs `work(client, attempt)` in transact(), and gives the SQLSTATEs that it met. */
async function conflictsOf(work) {
  const met = [];
  await transact(pool, (client) => work(client, met.length).catch((error) => {
    met.push(error.code);
    throw error;
  }));
  return met;
}

beforeEach(async () => {
  await pool.query(readFileSync(new URL("migration.sql", import.meta.url), "utf8"));
  await pool.query("SELECT syncsub_truncate(); TRUNCATE stock, orders");
  await receiveStock(pool, "ink", 5);
  await receiveStock(pool, "pen", 5);
});
after(() => pool.end());

test("an order reserves once, and a cancellation gives back", async () => {
  assert.equal(await placeOrder(pool, "o'1", { ink: 2, pen: 1 }), 1n);
  assert.equal(await placeOrder(pool, "o'1", { ink: 2, pen: 1 }), 1n);
  assert.deepEqual(await stock(), { ink: 3, pen: 4 });
  assert.equal(await closeOrder(pool, "o'1", "OrderCancelled"), 2n);
  assert.deepEqual(await stock(), { ink: 5, pen: 5 });
  await assert.rejects(closeOrder(pool, "o'1", "OrderShipped"), Refused);
});

test("an unpaid order is cancelled after 14 days", async () => {
  const client = await pool.connect();
  const column = async (text, values) => (await client.query({ text, values, rowMode: "array" })).rows.flat();
  const firedWithin = (time) => column("SELECT syncsub_fast_forward(now() + $1)::int", [time]);
  try {
    await client.query("BEGIN");
    await placeOrder(client, "prompt", { ink: 1 });
    await placeOrder(client, "tardy", { ink: 2, pen: 1 });
    assert.deepEqual(await firedWithin("13 days"), [0]);
    await payOrder(client, "prompt");
    assert.deepEqual(await firedWithin("15 days"), [1]);
    assert.deepEqual(await column("SELECT status FROM orders ORDER BY id"), ["paid", "cancelled"]);
    assert.deepEqual(await column("SELECT available FROM stock ORDER BY sku"), [4, 5]);
    assert.equal(await closeOrder(client, "prompt", "OrderShipped"), 3n);
    await assert.rejects(payOrder(client, "tardy"), Refused);
  } finally {
    await client.query("ROLLBACK");
    client.release();
  }
});

test("racing orders do not oversell", async () => {
  const results = await Promise.allSettled([..."abcdefgh"].map((id) => placeOrder(pool, id, { ink: 1, pen: 2 })));
  assert.equal(results.filter(({ reason }) => reason instanceof Refused).length, 6);
  assert.deepEqual(await stock(), { ink: 3, pen: 1 });
});

test("the mailer tries a failed mail again", async () => {
  await placeOrder(pool, "1", { ink: 1 });
  await closeOrder(pool, "1", "OrderShipped");
  assert.equal(await sendBatch(pool, () => Promise.reject(new Error("no mail"))), 1);
  assert.deepEqual(await rows("SELECT reason, error FROM syncsub_missed"), [["retrying", "Error: no mail"]]);
  const sent = [];
  const stop = new AbortController();
  await runMailer(pool, ({ type }) => { sent.push(type); stop.abort(); }, stop.signal);
  assert.deepEqual(sent, ["OrderShipped"]);
  assert.deepEqual(await rows("SELECT syncsub_wait('mailer', timeout => '0')"), [[true]]);
});

test("the mailer outlives its receipt", async () => {
  await placeOrder(pool, "1", { ink: 1 });
  await closeOrder(pool, "1", "OrderShipped");
  assert.equal(await sendBatch(pool, () => rows("SELECT syncsub_delete_stream('order-1')")), 1);
});

test("trap: an array goes as a PostgreSQL array", async () => {
  await assert.rejects(bind([{ type: "T" }]), { code: "22P02" });
  await assert.rejects(bind([]), { code: "22023" });
  assert.deepEqual(await bind(JSON.stringify([{ type: "T" }])), [["1"]]);
});

test("trap: events encoded twice", async () => {
  await assert.rejects(bind(JSON.stringify(JSON.stringify([{ type: "T" }]))),
    { code: "22023", message: /a string that holds JSON/ });
});

test("trap: a bigint comes as a string", async () => {
  const [[version]] = await bind({ type: "T" });
  assert.equal(version + 1, "11");
  assert.equal(await execute(pool, "s", [{ type: "T" }], BigInt(version)), 2n);
});

test("trap: a large number in data is rounded", async () => {
  await bind('{"type": "T", "data": {"n": 9007199254740993}}');
  assert.deepEqual(await rows("SELECT data, data->>'n' FROM syncsub_read('s')"),
    [[{ n: 9007199254740992 }, "9007199254740993"]]);
});

test("trap: SY001 when the stream has moved", async () => {
  assert.deepEqual(await conflictsOf(async (client, attempt) => {
    const { rows: [{ version }] } = await client.query("SELECT syncsub_stream_version('s') AS version");
    if (attempt === 0) await bind({ type: "Rival" });
    assert.equal(await execute(client, "s", [{ type: "T" }], version), 2n);
  }), ["SY001"]);
});

test("trap: 40001 under a fixed snapshot", async () => {
  assert.deepEqual(await conflictsOf(async (client, attempt) => {
    await client.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM stock");
    if (attempt === 0) await receiveStock(pool, "ink", 1);
    await placeOrder(client, "1", { ink: 2 });
  }), ["40001"]);
  assert.deepEqual(await stock(), { ink: 4, pen: 5 });
});

test("trap: 40P01 from streams in opposite orders", async () => {
  let arrived = 0;
  let open;
  const bothHoldOne = new Promise((resolve) => { open = resolve; });
  const restock = (first, second) => conflictsOf(async (client, attempt) => {
    await receiveStock(client, attempt === 0 ? first : second, 1);
    if (++arrived === 2) open();
    await bothHoldOne;
    await receiveStock(client, attempt === 0 ? second : first, 1);
  });
  assert.deepEqual((await Promise.all([restock("ink", "pen"), restock("pen", "ink")])).flat(), ["40P01"]);
  assert.deepEqual(await stock(), { ink: 7, pen: 7 });
});
