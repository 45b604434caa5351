-- Run on every shard. A shard is an ordinary store that knows nothing of the others.
CREATE EXTENSION syncsub;

CREATE TABLE balances (account text PRIMARY KEY, balance numeric NOT NULL CHECK (balance >= 0));

CREATE FUNCTION keep_balance(e syncsub_event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO balances VALUES (e.stream_id, 0) ON CONFLICT DO NOTHING;
  UPDATE balances SET balance = balance + (e.data->>'amount')::numeric WHERE account = e.stream_id;
END $$;

SELECT syncsub_subscribe('balances', 'keep_balance', types => '{Deposited,Withdrawn}', required => true);
