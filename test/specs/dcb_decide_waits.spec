# A decision that waits for an open match holds nothing that the match's
# transaction needs, not even for the same command.
setup
{
  CREATE EXTENSION syncsub;
  CREATE FUNCTION tagged() RETURNS jsonb LANGUAGE sql RETURN jsonb_build_object('type', 'T', 'tags', ARRAY['a']);
  CREATE FUNCTION counts(history syncsub_event[], command jsonb) RETURNS jsonb LANGUAGE sql
  RETURN tagged() || jsonb_build_object('data', cardinality(history));
  CREATE FUNCTION decide() RETURNS jsonb LANGUAGE sql
  RETURN (SELECT data FROM syncsub_dcb_decide(jsonb_build_array(tagged() - 'type'), 'counts', 'null', 'command'));
}
teardown { SET client_min_messages = warning; DROP EXTENSION syncsub CASCADE; DROP FUNCTION tagged; }

session s1
setup          { BEGIN; }
step s1_match  { SELECT syncsub_dcb_execute(tagged()); }
step s1_decide { SELECT decide(); }
step s1_commit { COMMIT; }

session s2
step s2_decide { SELECT decide(); }

permutation s1_match s2_decide s1_decide s1_commit
