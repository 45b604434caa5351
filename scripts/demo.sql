CREATE EXTENSION syncsub;

-- A projection, and the handler that keeps it.
CREATE TABLE balances (account text PRIMARY KEY, balance numeric NOT NULL CHECK (balance >= 0));

CREATE FUNCTION keep_balance(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO balances VALUES (e.stream_id, 0) ON CONFLICT DO NOTHING;
  UPDATE balances SET balance = balance + (e.data->>'amount')::numeric WHERE account = e.stream_id;
END $$;

SELECT syncsub_subscribe('balances', 'keep_balance', types => '{Deposited,Withdrawn}', required => true);

-- A deposit. The projection is up to date when the call returns.
SELECT syncsub_execute('account-1', '{"type": "Deposited", "data": {"amount": 100}}') AS version;
SELECT * FROM balances;

-- An overdraft. The handler breaks the CHECK, so this call is meant to fail.
\set ON_ERROR_STOP off
SELECT syncsub_execute('account-1', '{"type": "Withdrawn", "data": {"amount": -500}}');
\set ON_ERROR_STOP on

-- It left no trace: the balance is the same, and only the deposit is stored.
SELECT * FROM balances;
SELECT stream_id, stream_version, type, data FROM syncsub_read('account-1');
