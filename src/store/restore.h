/*-------------------------------------------------------------------------
 *
 * restore.h
 *	  Keeping handlers and readers of the feed off a database that is being
 *	  restored.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_RESTORE_H
#define SYNCSUB_STORE_RESTORE_H

/* Tells whether this session has the settings that every dump begins with. */
extern bool syncsub_session_runs_dump(void);

/*
 * Notes that this session is restoring, until it ends or itself uses the store.
 */
extern void syncsub_restore_begin(void);

/* Tells whether any session is restoring. */
extern bool syncsub_restore_is_running(void);

/*
 * Call this when the session uses the store, which ends its own restore.  It
 * returns whether another session is restoring, after giving that a moment to
 * disconnect.
 */
extern bool syncsub_restore_blocks_us(void);

/*
 * Raises 55000 if the above returns true.  "what" names the refused operation.
 */
extern void syncsub_refuse_during_restore(const char *what);

#endif /* SYNCSUB_STORE_RESTORE_H */
