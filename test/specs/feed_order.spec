# The feed never passes an open writer, or an event that its snapshot cannot
# see. Nothing else holds it back.

setup { CREATE EXTENSION syncsub; CREATE TABLE elsewhere (n int); }
teardown { DROP EXTENSION syncsub; DROP TABLE elsewhere; }

session a
setup { BEGIN; }
step a_savepoint { SAVEPOINT p; }
step a_append { SELECT syncsub_execute('a', jsonb_build_object('type', 'A')); }
step a_release { RELEASE p; }
step a_unrelated { INSERT INTO elsewhere VALUES (1); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_append { SELECT syncsub_execute('b', jsonb_build_object('type', 'B')); }

session r
step r_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step r_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_read { SELECT array_agg(type) AS feed FROM syncsub_read_all(); }
step r_commit { COMMIT; }

permutation a_append b_append r_read a_commit r_read
permutation a_append b_append r_read a_rollback r_read
permutation a_savepoint a_append a_release b_append r_read a_commit r_read
permutation a_unrelated b_append r_read a_commit
permutation a_append b_append r_rr r_read a_commit r_read r_commit r_read
permutation a_append b_append r_ser r_read a_commit r_read r_commit r_read
