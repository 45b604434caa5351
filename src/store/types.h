/*-------------------------------------------------------------------------
 *
 * types.h
 *	  The definitions of event types, and each backend's cache of them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_STORE_TYPES_H
#define SYNCSUB_STORE_TYPES_H

#include "executor/spi.h"
#include "utils/jsonpath.h"

#include "pg/function.h"

typedef struct SyncsubType
{
	text *name;
	JsonPath *shape;
	SyncsubFunction upcast; /* its name is NULL if there is none */
	SPIPlanPtr plan;		/* calls that; made on first use */
} SyncsubType;

/*
 * Stores a definition, or with a NULL shape removes it.  The upcast may be
 * invalid.
 */
extern void syncsub_types_define(text *name, JsonPath *shape, Oid upcast);

/*
 * These tell whether any type has a definition, and whether any has an upcast.
 */
extern bool syncsub_types_exist(void);
extern bool syncsub_types_have_upcasts(void);

/*
 * Returns NULL if there is no definition.  The next call here may free it,
 * unless the cache is pinned.
 */
extern SyncsubType *syncsub_types_find(Datum name);

/* While there is a pin, the cache stays as it is.  Unpin on errors too. */
extern void syncsub_types_pin(void);
extern void syncsub_types_unpin(void);

extern char *syncsub_shape_text(JsonPath *shape);

#endif /* SYNCSUB_STORE_TYPES_H */
