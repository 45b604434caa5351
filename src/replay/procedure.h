/*-------------------------------------------------------------------------
 *
 * procedure.h
 *	  Running a catch-up or a rebuild to its end, in the caller's session.
 *
 * If the caller may not commit, all of it happens in the current transaction,
 * with writers locked out.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_REPLAY_PROCEDURE_H
#define SYNCSUB_REPLAY_PROCEDURE_H

#include "catalog/pg_proc.h"

/* For a subscription that is being rebuilt, this continues the rebuild. */
extern void syncsub_procedure_catch_up(const char *id, bool out_of_order,
									   bool may_commit);

/*
 * This goes stream by stream if the reset function takes one, or is NULL for
 * the configured one.
 */
extern void syncsub_procedure_rebuild(const char *id, Form_pg_proc reset,
									  bool may_commit);

/* Tells whether any session is running one of the above for a subscription. */
extern bool syncsub_procedure_is_running(int64 subscription);

#endif /* SYNCSUB_REPLAY_PROCEDURE_H */
