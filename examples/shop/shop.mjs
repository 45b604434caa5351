// The shop, for node-postgres. `db` is a pool, or the client that transact() gives.

// A stale expected version, a serialization failure and a deadlock.
const CONFLICTS = new Set(["SY001", "40001", "40P01"]);
// The receipt is no longer valid, and its events will be received again.
const LEASE_LOST = "SY005";

/** The shop's rules do not allow this. */
export class Refused extends Error {}

/** Run `work(client)` in a transaction, and from its start after a conflict. */
export async function transact(pool, work, attempts = 5) {
  const client = await pool.connect();
  try {
    for (;;) {
      try {
        await client.query("BEGIN");
        const result = await work(client);
        await client.query("COMMIT");
        return result;
      } catch (error) {
        await client.query("ROLLBACK");
        if (!CONFLICTS.has(error.code) || --attempts <= 0) throw error;
      }
    }
  } finally {
    client.release();
  }
}

export async function execute(db, stream, events, expectedVersion = null) {
  const { rows } = await db.query("SELECT syncsub_execute($1, $2, $3) AS version",
    [stream, JSON.stringify(events), expectedVersion]);
  return BigInt(rows[0].version);
}

export function receiveStock(db, sku, quantity) {
  return execute(db, `stock-${sku}`, [{ type: "StockReceived", subject: sku, data: { quantity } }]);
}

/** The event has an id, so a repeat of this call reserves nothing more. */
export async function placeOrder(db, order, lines) {
  try {
    return await execute(db, `order-${order}`,
      [{ type: "OrderPlaced", id: `placed-${order}`, subject: order, data: { lines } }], 0n);
  } catch (error) {
    throw error.constraint === "in_stock" ? new Refused("out of stock", { cause: error }) : error;
  }
}

/** The expected version lets only one win: the payment or its deadline. */
export async function payOrder(db, order) {
  try {
    return await execute(db, `order-${order}`, [{ type: "OrderPaid", id: `paid-${order}`, subject: order }], 1n);
  } catch (error) {
    throw error.code === "SY001" ? new Refused("the order awaits no payment", { cause: error }) : error;
  }
}

/** `outcome` is OrderShipped or OrderCancelled. Reads and then writes, so call it in transact(). */
export async function closeOrder(db, order, outcome) {
  const { rows } = await db.query(
    "SELECT lines, version FROM orders WHERE id = $1 AND status IN ('placed', 'paid')", [order]);
  if (rows.length === 0) throw new Refused("the order is not open");
  const [{ lines, version }] = rows;
  return execute(db, `order-${order}`, [{ type: outcome, subject: order, data: { lines } }], version);
}

/**
 * Mail some closed orders, and give how many were received. If `send` throws, that event is tried
 * again later. After a crash a mail may be sent twice; its id tells the repeat.
 */
export async function sendBatch(db, send, timeout = "0") {
  const { rows } = await db.query(`
    SELECT receipt, global_position AS position, syncsub_to_cloudevent(d) AS message
    FROM syncsub_receive('mailer', timeout => $1) d`, [timeout]);
  try {
    for (const { receipt, position, message } of rows) {
      try {
        await send(message);
      } catch (error) {
        await db.query("SELECT syncsub_nack($1, $2, $3)", [receipt, position, String(error)]);
        break;
      }
      // This also renews the lease on the rest.
      await db.query("SELECT syncsub_ack($1, $2)", [receipt, position]);
    }
  } catch (error) {
    if (error.code !== LEASE_LOST) throw error;
  }
  return rows.length;
}

/** Any number of these can run. `signal` is an AbortSignal. */
export async function runMailer(pool, send, signal) {
  while (!signal.aborted) await sendBatch(pool, send, "1s");
}
