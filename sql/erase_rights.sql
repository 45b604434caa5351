-- An admin may redact and delete, and only the owner may truncate.
CREATE EXTENSION syncsub;
CREATE ROLE regress_writer;
CREATE ROLE regress_admin;
SELECT syncsub_grant('regress_writer', 'writer'), syncsub_grant('regress_admin', 'admin');
SELECT syncsub_execute('s', '{"type": "T", "tags": ["t"]}');
\set VERBOSITY sqlstate

SET ROLE regress_writer;
SELECT syncsub_redact(1, '{"tags": ["u"]}');
SELECT syncsub_delete_stream('s');
SELECT syncsub_truncate();

SET ROLE regress_admin;
SELECT syncsub_redact(1, '{"tags": ["u"]}');
SELECT syncsub_delete_stream('s');
SELECT syncsub_truncate();

-- The privilege to call it is not enough.
RESET ROLE;
GRANT EXECUTE ON FUNCTION syncsub_truncate TO regress_admin;
SET ROLE regress_admin;
SELECT syncsub_truncate();
RESET ROLE;

-- Nobody erases in a read-only transaction.
SET default_transaction_read_only = on;
SELECT syncsub_redact(1, '{"data": null}');
SELECT syncsub_delete_stream('s');
SELECT syncsub_truncate();
RESET default_transaction_read_only;

DROP EXTENSION syncsub;
DROP ROLE regress_writer, regress_admin;
