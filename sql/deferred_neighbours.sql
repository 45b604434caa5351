-- With skip, a violation of a deferred key does not cost the good writes around it.
CREATE EXTENSION syncsub;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\i sql/fixtures/orders_projection.sql
SELECT syncsub_subscribe('p', 'project', mode => 'async', on_error => 'skip');

-- The bad write directly follows one that an earlier order needs, at any distance from that order.
DO $$ BEGIN
  FOR gap IN 0..30 LOOP
    PERFORM write('good', 'Ordered c' || gap);
    PERFORM write('good', 'Paid anybody') FROM generate_series(1, gap);
    PERFORM write('good', 'Joined c' || gap), write('bad', 'Ordered nobody');
  END LOOP;
END $$;
SELECT syncsub_wait('p', timeout => '60s');
SELECT subject, count(*) FROM lost GROUP BY 1 ORDER BY 1;

-- If the bad write lies between an order and its customer, no batch can commit that order.
-- It is listed as missed too.
SELECT syncsub_forget_missed('p') > 0;
SELECT write('ann', 'Ordered ann'), write('bad', 'Ordered nobody'), write('ann', 'Joined ann');
SELECT syncsub_wait('p', timeout => '30s');
TABLE lost;

DROP EXTENSION syncsub CASCADE;
DROP TABLE customers, orders, poison CASCADE;
DROP FUNCTION write, wipe;
