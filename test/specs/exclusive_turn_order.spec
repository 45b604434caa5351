# A writer asks for a turn only when it could use it: not while another holds
# its stream, and not while the subscription is paused.
setup
{
  CREATE EXTENSION syncsub;
  CREATE FUNCTION ignore(syncsub_event) RETURNS void LANGUAGE sql AS '';
  DO $$ BEGIN PERFORM syncsub_subscribe('e', 'ignore', ARRAY['E'], exclusive => true); END $$;
}
teardown { SET client_min_messages = warning; DROP EXTENSION syncsub CASCADE; }

session s1
setup          { BEGIN; }
step s1_other  { SELECT syncsub_execute('a', jsonb_build_object('type', 'Other')); }
step s1_turn   { SELECT syncsub_execute('a', jsonb_build_object('type', 'E')); }
step s1_commit { COMMIT; }

session s2
step s2_pause  { SELECT syncsub_pause('e'); }
step s2_same   { SELECT syncsub_execute('a', jsonb_build_object('type', 'E')); }
step s2_apart  { SELECT syncsub_execute('b', jsonb_build_object('type', 'E')); }

permutation s1_other s2_same s1_turn s1_commit
permutation s2_pause s1_turn s2_apart s1_commit
