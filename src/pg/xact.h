/*-------------------------------------------------------------------------
 *
 * xact.h
 *	  Catching errors, committing from within a procedure, and making commits
 *	  durable.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_XACT_H
#define SYNCSUB_PG_XACT_H

/*
 * Runs the function in a subtransaction.  If it raises, its work is undone and
 * the error is returned in the caller's memory.  The first of these raises
 * a cancel again.
 */
extern ErrorData *syncsub_try(void (*function)(void *), void *arg);
extern ErrorData *syncsub_try_even_if_canceled(void (*function)(void *),
											   void *arg);

/* Raises 55000 under a fixed snapshot.  "what" names the refused operation. */
extern void syncsub_require_read_committed(const char *what);

/*
 * Begins a procedure that commits.  What it allocates from here on lasts,
 * across commits, until syncsub_procedure_end().
 */
extern void syncsub_procedure_begin(void);
extern void syncsub_procedure_end(void);

/* Commits, and begins a transaction at the given isolation level. */
extern void syncsub_commit(int isolation);

/*
 * Runs the function and commits.  If either raises, the transaction is rolled
 * back, one at READ COMMITTED is begun, and the error is returned.
 */
extern ErrorData *syncsub_try_commit(void (*function)(void *), void *arg,
									 int next_isolation);

/* Makes all commits so far durable, even those with synchronous_commit off. */
extern void syncsub_flush_wal(void);

/*
 * Makes this transaction's commit wait for the flush and for synchronous
 * standbys, even if it changes nothing.  All earlier commits are then as safe
 * as its own.
 */
extern void syncsub_commit_like_a_write(void);

#endif /* SYNCSUB_PG_XACT_H */
