// Run the prepared statement on standard input once for each of its rows of
// values, in the database of the PG* variables. Print the seconds per call.
import { createRequire } from 'node:module';
import { json } from 'node:stream/consumers';

const { Client } = createRequire(new URL('../../peers/', import.meta.url))('pg');
const { text, rows } = await json(process.stdin);
const client = new Client();
await client.connect();
const start = performance.now();
for (const values of rows) {
  await client.query({ name: 'append', text, values });
}
console.log(String((performance.now() - start) / 1000 / rows.length));
await client.end();
