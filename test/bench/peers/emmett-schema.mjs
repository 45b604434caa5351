// Create Emmett's schema in the database that the PG* variables name.
import { getPostgreSQLEventStore } from '@event-driven-io/emmett-postgresql';

const store = getPostgreSQLEventStore(`postgresql:///${process.env.PGDATABASE}`);
await store.schema.migrate();
await store.close();
