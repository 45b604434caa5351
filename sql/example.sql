-- An event and the projection built from it commit or roll back together.
CREATE EXTENSION syncsub;
CREATE TABLE balances (account text PRIMARY KEY, balance numeric NOT NULL CHECK (balance >= 0));
CREATE FUNCTION keep_balance(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO balances VALUES (e.stream_id, 0) ON CONFLICT DO NOTHING;
  UPDATE balances SET balance = balance + (e.data->>'amount')::numeric WHERE account = e.stream_id;
END $$;
SELECT syncsub_subscribe('balances', 'keep_balance', types => '{Deposited,Withdrawn}', required => true);

-- The projection is current when the call returns.
SELECT syncsub_execute('account-1', '{"type": "Deposited", "data": {"amount": 100}}');
TABLE balances;

-- An overdraft breaks the projection's constraint, so it is not stored.
\set VERBOSITY sqlstate
SELECT syncsub_execute('account-1', '{"type": "Withdrawn", "data": {"amount": -500}}');

-- The caller's rollback undoes both.
BEGIN;
SELECT syncsub_execute('account-1', '{"type": "Withdrawn", "data": {"amount": -30}}');
TABLE balances;
ROLLBACK;
TABLE balances;
SELECT stream_version, type, data FROM syncsub_read('account-1');

SET client_min_messages = warning;
DROP EXTENSION syncsub CASCADE;
DROP TABLE balances;
