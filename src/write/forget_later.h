/*-------------------------------------------------------------------------
 *
 * forget_later.h
 *	  Putting a stream's repeated resets off until the end of the statement.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_WRITE_FORGET_LATER_H
#define SYNCSUB_WRITE_FORGET_LATER_H

/* Call this once, as the library is loaded. */
extern void syncsub_forget_later_init(void);

/*
 * Tells whether a reset is taken care of.  The context is the fn_mcxt of the
 * SQL function that erases.
 */
extern bool syncsub_forget_later(MemoryContext statement, const text *stream);

#endif /* SYNCSUB_WRITE_FORGET_LATER_H */
