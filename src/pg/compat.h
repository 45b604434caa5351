/*-------------------------------------------------------------------------
 *
 * compat.h
 *	  Every difference between the supported versions of PostgreSQL.
 *
 * Callers use the newest spelling; this file supplies it for older servers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNCSUB_PG_COMPAT_H
#define SYNCSUB_PG_COMPAT_H

#if PG_VERSION_NUM < 150001
#error "syncsub needs PostgreSQL 15.1 or later"
#endif

/*
 * store/btree_leaf.c and store/position.c write PostgreSQL's own pages and WAL
 * records.  Before raising this limit, compare them with the new version's
 * nbtinsert.c and sequence.c, and run test_wal_consistency on it.
 */
#if PG_VERSION_NUM >= 190000
#error                                                                         \
	"syncsub has been checked against the page formats of PostgreSQL 15 to 18 only"
#endif

/* The originals must be declared before the macros that adapt them. */
#include "access/genam.h"
#include "access/nbtree.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/datetime.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define syncsub_decode_datetime(field, ftype, nf, dtype, tm, fsec, tz)         \
	DecodeDateTime(field, ftype, nf, dtype, tm, fsec, tz,                      \
				   &(DateTimeErrorExtra){0})
#define syncsub_relation_locator(rel) ((rel)->rd_locator)
#else
#define syncsub_decode_datetime DecodeDateTime
#define EnableDisableTrigger(rel, name, parent, fires, skip_system, recurse,   \
							 mode)                                             \
	EnableDisableTrigger(rel, name, fires, skip_system, mode)
#define object_aclcheck(catalog, oid, role, mode)                              \
	((catalog) == ProcedureRelationId ?                                        \
		 pg_proc_aclcheck(oid, role, mode) :                                   \
		 pg_namespace_aclcheck(oid, role, mode))
#define syncsub_relation_locator(rel) ((rel)->rd_node)
#define EvalPlanQualInit(state, estate, plan, marks, param, results)           \
	EvalPlanQualInit(state, estate, plan, marks, param)
#define ExecInsertIndexTuples(info, slot, estate, update, nodup, conflict,     \
							  arbiters, summarizing)                           \
	ExecInsertIndexTuples(info, slot, estate, update, nodup, conflict, arbiters)
typedef bool TU_UpdateIndexes;
#define TU_None false
#endif

#if PG_VERSION_NUM < 160000
#define syncsub_btree_search(index, table, key, buffer, access)                \
	_bt_search(index, key, buffer, access, NULL)
#elif PG_VERSION_NUM < 170000
#define syncsub_btree_search(index, table, key, buffer, access)                \
	_bt_search(index, table, key, buffer, access, NULL)
#else
#define syncsub_btree_search _bt_search
#endif

#if PG_VERSION_NUM < 170000
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)
#endif

#define SYNCSUB_HAS_TRANSACTION_TIMEOUT (PG_VERSION_NUM >= 170000)

#if PG_VERSION_NUM >= 180000
#define syncsub_noreturn pg_noreturn
#define SYNCSUB_EXECUTE_ONCE_PARAMETER
#define SYNCSUB_EXECUTE_ONCE
#else
#define syncsub_noreturn pg_attribute_noreturn()
#define SYNCSUB_EXECUTE_ONCE_PARAMETER , bool execute_once
#define SYNCSUB_EXECUTE_ONCE , execute_once
#define RelationGetPrimaryKeyIndex(rel, deferrable_ok)                         \
	RelationGetPrimaryKeyIndex(rel)
#define index_beginscan(table, index, snapshot, instrument, nkeys, norderbys)  \
	index_beginscan(table, index, snapshot, nkeys, norderbys)
#endif

#endif /* SYNCSUB_PG_COMPAT_H */
