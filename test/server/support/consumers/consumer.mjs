// The same consumer as consumer.py.

import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const EXPECTED = ["SY005", "40P01", "08P01", "57P01", "57P02", "57P03"];

async function handle(client, events, isLast) {
  for (const event of events) {
    if (event.type === "Killer") process.kill(process.pid, "SIGKILL");
    if (event.type === "Flaky" && event.attempt === 1) {
      await client.query("SELECT nack($1, $2)", [event.receipt, event.global_position]);
      return false;
    }
    await client.query("SELECT work('node', $1, $2, $3)",
      [event.stream_id, event.global_position, event.data]);
  }
  const last = events.at(-1);
  await client.query("SELECT ack($1, $2)", [last.receipt, isLast ? null : last.global_position]);
  return true;
}

async function consume(client) {
  const { rows } = await client.query("SELECT * FROM receive()");
  while (rows.length > 0) {
    await sleep(Math.random() * 20);
    const part = rows.splice(0, Math.random() < 0.5 ? 2 : rows.length);
    await client.query("BEGIN");
    const goesOn = await handle(client, part, rows.length === 0);
    await client.query("COMMIT");
    if (!goesOn) return;
  }
}

for (;;) {
  const client = new pg.Client();
  client.on("error", () => {}); // the next query fails too
  try {
    await client.connect();
    for (;;) await consume(client);
  } catch (error) {
    if (error instanceof TypeError) throw error;
    if (error instanceof pg.DatabaseError && !EXPECTED.includes(error.code)) throw error;
    console.log(error.code);
    await client.end();
    await sleep(50);
  }
}
