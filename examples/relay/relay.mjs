// Publishes a pull subscription's events to NATS JetStream, as CloudEvents.
//
//   node relay.mjs SUBSCRIPTION NATS_URL SUBJECT [LEASE]
//
// PGHOST and its kin name the database, and a JetStream stream must capture SUBJECT. Run any number,
// under a supervisor that restarts them. What a dead relay had published comes again after LEASE,
// and JetStream drops it if that is within the stream's duplicate window (by default 2 minutes).
import { jetstream } from "@nats-io/jetstream";
import { connect, headers } from "@nats-io/transport-node";
import pg from "pg";

const [subscription, servers, subject, lease = "30s"] = process.argv.slice(2);
if (!subject) {
  console.error("usage: node relay.mjs SUBSCRIPTION NATS_URL SUBJECT [LEASE]");
  process.exit(2);
}

const db = new pg.Client();
await db.connect();
const broker = jetstream(await connect({ servers, maxReconnectAttempts: -1 }));

function publish({ source, id, message }) {
  const header = headers();
  header.set("Content-Type", "application/cloudevents+json");
  // An id is unique only within its source. The escaping keeps line breaks out of the header.
  const msgID = [source ?? "", id].map(encodeURIComponent).join("/");
  return broker.publish(subject, message, { msgID, headers: header });
}

/** Each event is stored before the next is sent, which keeps a stream's events in order. */
async function relay(batch) {
  for (const delivery of batch) {
    try {
      await publish(delivery);
    } catch (error) {
      console.error(`position ${delivery.global_position}: ${error}`);
      return db.query("SELECT syncsub_nack($1, $2, $3)", [delivery.receipt, delivery.global_position, String(error)]);
    }
  }
  return db.query("SELECT syncsub_ack($1)", [batch[0].receipt]);
}

for (;;) {
  // As text, because parsing the JSON would round its large numbers.
  const { rows } = await db.query(`
    SELECT receipt, global_position, source, id, syncsub_to_cloudevent(d)::text AS message
    FROM syncsub_receive($1, lease => $2, timeout => '10s') d`, [subscription, lease]);
  try {
    if (rows.length > 0) await relay(rows);
  } catch (error) {
    if (error.code !== "SY005") throw error; // the lease was lost, and the events come again
  }
}
