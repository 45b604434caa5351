/*-------------------------------------------------------------------------
 *
 * options.h
 *	  A subscription's options, as syncsub_configure() sets them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_OPTIONS_H
#define SYNCSUB_SUBSCRIPTION_OPTIONS_H

#include "utils/jsonb.h"

#define SYNCSUB_MAX_PARTITIONS 256

/* A pull subscription has this many, unless it is given a number. */
#define SYNCSUB_PULL_PARTITIONS 16

/* The handler's calls are limited by the database's statement_timeout. */
#define SYNCSUB_DEFAULT_TIMEOUT (-1)

typedef struct SyncsubOptions
{
	int partitions;	  /* 0 for none */
	int max_attempts; /* 0 if it is not set */
	int timeout_ms;	  /* 0 for no limit */
	char *reset;	  /* a function's name, or NULL */
} SyncsubOptions;

/*
 * Reads an object of options, where null means the default.  Raises 22023 for a
 * bad key or value.
 */
extern SyncsubOptions syncsub_options_parse(Jsonb *object);

#endif /* SYNCSUB_SUBSCRIPTION_OPTIONS_H */
