/*-------------------------------------------------------------------------
 *
 * sql_body.h
 *	  Running the statements of a LANGUAGE sql handler as kept plans.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_SUBSCRIPTION_SQL_BODY_H
#define SYNCSUB_SUBSCRIPTION_SQL_BODY_H

#include "nodes/params.h"

typedef struct SyncsubSqlBody SyncsubSqlBody;

/*
 * Makes *body that of the function as it is now, or NULL if the function has
 * to be called in the usual way.  The old one must not be running.
 */
extern void syncsub_sql_body_refresh(SyncsubSqlBody **body, Oid function);

/*
 * The caller has connected to SPI, and checked that it may call the function.
 */
extern void syncsub_sql_body_run(SyncsubSqlBody *body, ParamListInfo argument);

extern void syncsub_sql_body_free(SyncsubSqlBody **body);

#endif /* SYNCSUB_SUBSCRIPTION_SQL_BODY_H */
