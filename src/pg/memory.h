/*-------------------------------------------------------------------------
 *
 * memory.h
 *	  Keeping a memory context from one call to the next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_MEMORY_H
#define SYNCSUB_PG_MEMORY_H

/*
 * Returns a context with room for a batch of ordinary events, which then needs
 * no malloc().  It is a child of the current one, so an error frees it.
 */
extern MemoryContext syncsub_borrow_context(void);

/* Empties it, and keeps it for the next call. */
extern void syncsub_return_context(MemoryContext context);

#endif /* SYNCSUB_PG_MEMORY_H */
