/*-------------------------------------------------------------------------
 *
 * memory.c
 *	  Keeping a memory context from one call to the next.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pg/memory.h"

#define KEPT_BYTES ((Size) 120 * 1024)

static MemoryContext spare = NULL;

MemoryContext
syncsub_borrow_context(void)
{
	MemoryContext context = spare;

	if (context == NULL)
		return AllocSetContextCreate(CurrentMemoryContext, "syncsub call",
									 KEPT_BYTES, ALLOCSET_DEFAULT_INITSIZE,
									 ALLOCSET_DEFAULT_MAXSIZE);
	spare = NULL;
	MemoryContextSetParent(context, CurrentMemoryContext);
	return context;
}

void
syncsub_return_context(MemoryContext context)
{
	if (spare)
	{
		MemoryContextDelete(context);
		return;
	}
	MemoryContextReset(context);
	MemoryContextSetParent(context, TopMemoryContext);
	spare = context;
}
