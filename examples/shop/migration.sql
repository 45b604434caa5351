-- The shop's tables, handlers and subscriptions. Run it at every deploy:
--   psql -X --single-transaction --set=ON_ERROR_STOP=1 --file=migration.sql
CREATE EXTENSION IF NOT EXISTS syncsub;

CREATE TABLE IF NOT EXISTS stock (
    sku       text PRIMARY KEY,
    available integer NOT NULL CONSTRAINT in_stock CHECK (available >= 0)
);

CREATE TABLE IF NOT EXISTS orders (
    id      text PRIMARY KEY,
    status  text NOT NULL,
    lines   jsonb NOT NULL,  -- {"sku": quantity, ...}
    version bigint NOT NULL
);

-- An order takes from, or gives back to, the stream of each product in it. All
-- orders go through their products in the same order, so two cannot deadlock.
CREATE OR REPLACE FUNCTION reserve_stock(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    line record;
BEGIN
    FOR line IN SELECT * FROM jsonb_each(e.data->'lines') ORDER BY key LOOP
        PERFORM syncsub_execute('stock-' || line.key, jsonb_build_object(
            'type', CASE e.type WHEN 'OrderPlaced' THEN 'StockReserved' ELSE 'StockReleased' END,
            'subject', line.key,
            'data', jsonb_build_object('quantity', line.value, 'order', e.subject)));
    END LOOP;
END $$;

-- The table's CHECK undoes the whole of an order that would oversell.
CREATE OR REPLACE FUNCTION count_stock(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    quantity integer := e.data->>'quantity';
BEGIN
    IF quantity <= 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a quantity must be positive';
    END IF;
    INSERT INTO stock VALUES (e.subject, 0) ON CONFLICT DO NOTHING;
    UPDATE stock SET available = available + CASE e.type WHEN 'StockReserved' THEN -quantity ELSE quantity END
    WHERE sku = e.subject;
END $$;

CREATE OR REPLACE FUNCTION summarise_order(e syncsub_event) RETURNS void LANGUAGE sql AS $$
    INSERT INTO orders
    VALUES (e.subject, lower(substr(e.type, length('Order') + 1)), coalesce(e.data->'lines', '{}'), e.stream_version)
    ON CONFLICT (id) DO UPDATE SET status = excluded.status, version = excluded.version
$$;

-- An order is cancelled after 14 days, unless something else has happened to it by then.
CREATE OR REPLACE FUNCTION watch_payment(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF e.type = 'OrderPlaced' THEN
        PERFORM syncsub_schedule(e.stream_id, 'payment', e.time + interval '14 days',
            jsonb_build_object('type', 'OrderCancelled', 'subject', e.subject, 'data', e.data));
    ELSE
        PERFORM syncsub_unschedule(e.stream_id, 'payment');
    END IF;
END $$;

SELECT syncsub_subscribe('reservations', 'reserve_stock', types => '{OrderPlaced,OrderCancelled}',
                         required => true, replace => true);
SELECT syncsub_subscribe('stock', 'count_stock', types => '{StockReceived,StockReserved,StockReleased}',
                         required => true, replace => true);
SELECT syncsub_subscribe('orders', 'summarise_order', types => '{OrderPlaced,OrderPaid,OrderShipped,OrderCancelled}',
                         required => true, replace => true);
SELECT syncsub_subscribe('deadline', 'watch_payment', types => '{OrderPlaced,OrderPaid,OrderShipped,OrderCancelled}',
                         required => true, replace => true);

-- A mail cannot be rolled back, so the application fetches these events after they have committed.
SELECT syncsub_subscribe('mailer', NULL, types => '{OrderShipped,OrderCancelled}', mode => 'pull', replace => true);
