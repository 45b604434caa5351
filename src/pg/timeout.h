/*-------------------------------------------------------------------------
 *
 * timeout.h
 *	  Cutting a handler's call short, even if it catches the error.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_TIMEOUT_H
#define SYNCSUB_PG_TIMEOUT_H

/*
 * Sets the limit for each call in this process, in milliseconds.  It begins as
 * 0, which means none.
 */
extern void syncsub_timeout_set(int milliseconds);

/* These enclose a call. The second raises 57014 if the call took too long. */
extern void syncsub_timeout_start(void);
extern void syncsub_timeout_stop(void);

/*
 * Ends the calls under a limit, also after an error.  Returns the limit if one
 * took too long, and otherwise 0.
 */
extern int syncsub_timeout_reset(void);

/*
 * Call this from a timer, at this interval and counting from 0.  It cancels the
 * query, and at last ends the process.
 */
#define SYNCSUB_INTERRUPT_MS 50
extern void syncsub_interrupt(int times_before);

/* Returns the limit, and tells whether the running call has exceeded it. */
extern int syncsub_timeout_limit(void);
extern bool syncsub_timeout_is_exceeded(void);

#endif /* SYNCSUB_PG_TIMEOUT_H */
