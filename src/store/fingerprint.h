/*-------------------------------------------------------------------------
 *
 * fingerprint.h
 *	  The fingerprints that tell a repeated command from another with the same
 *	  id.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_FINGERPRINT_H
#define SYNCSUB_STORE_FINGERPRINT_H

#include "event/dcb_query.h"

/* Hashes a command, and its query if that is not NULL. */
extern bytea *syncsub_fingerprint(Jsonb *command, const SyncsubQuery *query);

/* Stores the fingerprint of the command that has just appended these events. */
extern void syncsub_fingerprint_store(const SyncsubBatch *batch,
									  const bytea *fingerprint);

/*
 * Tells whether the command whose events begin here has a fingerprint, and
 * another.
 */
extern bool syncsub_fingerprint_differs(int64 first_position,
										const bytea *fingerprint);

/* A hash lets a guess of erased data be tested, so erasure deletes it too. */
extern void syncsub_fingerprints_delete(ArrayType *positions);
extern void syncsub_fingerprints_truncate(void);

#endif /* SYNCSUB_STORE_FINGERPRINT_H */
