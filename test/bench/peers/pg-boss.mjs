// Work off a backlog of delayed jobs, each of which appends an event, and print the seconds taken.
//   node pg-boss.mjs JOBS STREAMS BATCH_SIZE EVENT
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import PgBoss from 'pg-boss';

const [jobs, streams, batchSize] = process.argv.slice(2, 5).map(Number);
const event = JSON.parse(process.argv[5]);
const QUEUE = 'timers';
const LOOPS = 4;
// Batches take their streams in one order, so that they cannot deadlock.
const APPEND = `
  SELECT count(syncsub_execute(job->>'stream', job->'event'))
  FROM (SELECT job FROM jsonb_array_elements($1) job ORDER BY job->>'stream') sorted`;

const pool = new pg.Pool();
const boss = new PgBoss({
  db: { executeSql: (text, values) => pool.query(text, values) }, supervise: false, schedule: false,
});
await boss.start();
await boss.createQueue(QUEUE);
const startAfter = new Date(Date.now() + 100);
for (let first = 0; first < jobs; first += streams) {
  await boss.insert(Array.from({ length: Math.min(streams, jobs - first) }, (_, n) => (
    { name: QUEUE, startAfter, data: { stream: `account-${n + 1}`, event } })));
}
await pool.query('VACUUM ANALYZE');
await sleep(100);

// work() would wait for half a second between batches.
async function drain() {
  for (;;) {
    const batch = await boss.fetch(QUEUE, { batchSize, priority: false });
    if (batch.length === 0) return;
    await pool.query({ name: 'append', text: APPEND, values: [JSON.stringify(batch.map(({ data }) => data))] });
    await boss.complete(QUEUE, batch.map(({ id }) => id));
  }
}

const start = performance.now();
await Promise.all(Array.from({ length: LOOPS }, drain));
console.log((performance.now() - start) / 1000);
await boss.stop({ graceful: false });
await pool.end();
