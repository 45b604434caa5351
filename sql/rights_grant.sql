-- syncsub_grant sets a role's level, and syncsub_revoke takes it away.
CREATE EXTENSION syncsub;
CREATE ROLE "regress_Odd; name";
CREATE ROLE regress_user;
CREATE ROLE regress_member IN ROLE regress_user;
CREATE FUNCTION rights(role name, OUT watches boolean, OUT reads boolean, OUT writes boolean, OUT switches boolean)
LANGUAGE sql AS $$
  SELECT has_table_privilege(role, 'syncsub_status', 'SELECT'),
         has_table_privilege(role, 'syncsub_events', 'SELECT'),
         has_function_privilege(role, 'syncsub_execute'::regproc, 'EXECUTE'),
         has_function_privilege(role, 'syncsub_pause'::regproc, 'EXECUTE')
$$;
\set VERBOSITY sqlstate

-- A grant raises or lowers the level, and may be repeated.
SELECT syncsub_grant('regress_user', 'admin');
SELECT * FROM rights('regress_user');
SELECT syncsub_grant('regress_user', 'monitor');
SELECT * FROM rights('regress_user');
SELECT syncsub_grant('regress_user', 'reader');
SELECT * FROM rights('regress_user');
SELECT syncsub_grant('regress_user', 'writer'), syncsub_grant('regress_user', 'writer');
SELECT * FROM rights('regress_user');

-- The privileges are ordinary ones: inherited, and transactional.
BEGIN;
SELECT syncsub_revoke('regress_user');
SELECT * FROM rights('regress_member');
ROLLBACK;
SELECT * FROM rights('regress_member');

-- Bad input changes nothing.
SELECT syncsub_grant('regress_user', 'root');
SELECT syncsub_grant('regress_user', NULL);
SELECT syncsub_grant(NULL, 'reader');
SELECT syncsub_grant('-', 'reader');
SELECT syncsub_revoke(NULL);
SELECT * FROM rights('regress_user');

-- Only the extension's owner hands out rights: not an admin, even one that may
-- execute the two functions.
SELECT syncsub_grant('"regress_Odd; name"', 'admin');
GRANT EXECUTE ON FUNCTION syncsub_grant, syncsub_revoke TO "regress_Odd; name";
SET ROLE "regress_Odd; name";
SELECT syncsub_grant('regress_user', 'admin');
SELECT syncsub_revoke('regress_user');
RESET ROLE;
SELECT * FROM rights('regress_user');

-- A revoke leaves nothing that keeps a role from being dropped, and may be repeated.
DROP ROLE regress_user;
SELECT syncsub_revoke('regress_user'), syncsub_revoke('regress_user'), syncsub_revoke('"regress_Odd; name"');
DROP ROLE regress_user, regress_member, "regress_Odd; name";

DROP FUNCTION rights;
DROP EXTENSION syncsub;
