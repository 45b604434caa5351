/*-------------------------------------------------------------------------
 *
 * sql_body.c
 *	  Running the statements of a LANGUAGE sql handler as kept plans.
 *
 * Before version 18, PostgreSQL plans such a function anew for each statement
 * that calls it, which takes longer than running it.  For a function that
 * returns nothing and has no SET clause, running its statements one by one is
 * the same as calling it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/functions.h"
#include "executor/spi.h"
#include "parser/parser.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg/datum.h"
#include "pg/spi.h"
#include "subscription/sql_body.h"

/*
 * The tables grow, so the plans are made anew whenever the calls have doubled,
 * from so many on.
 */
#define FIRST_REPLAN 64

/* Such a literal gets its value when it is parsed. */
#define TIME_LITERAL "(?i)['$]\\s*(now|today|tomorrow|yesterday)\\M"

typedef struct Statement
{
	char *text;
	SPIPlanPtr plan; /* made on first use */
} Statement;

struct SyncsubSqlBody
{
	MemoryContext context;
	FmgrInfo function; /* only what the statistics need */
	SQLFunctionParseInfoPtr names;
	List *statements;
	uint64 calls;
	int running; /* counted from 1 */

	/* These identify the version of its row in pg_proc. */
	TransactionId xmin;
	ItemPointerData tid;
};

static bool
is_simple_function(HeapTuple tuple)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);

	return function->prolang == SQLlanguageId &&
		   function->prorettype == VOIDOID &&
		   function->provolatile == PROVOLATILE_VOLATILE &&
		   heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL) &&
		   heap_attisnull(tuple, Anum_pg_proc_prosqlbody, NULL) &&
		   !FmgrHookIsNeeded(function->oid);
}

/*
 * Returns NIL unless all of the statements are queries whose plans can be kept.
 */
static List *
split_queries(const char *source)
{
	List *statements = NIL;
	ListCell *cell;

	if (syncsub_matches(source, TIME_LITERAL))
		return NIL;
	foreach(cell, raw_parser(source, RAW_PARSE_DEFAULT))
	{
		const RawStmt *raw = lfirst(cell);
		const char *start = source + raw->stmt_location;
		Statement *statement = palloc0(sizeof(Statement));

		if (!IsA(raw->stmt, SelectStmt) && !IsA(raw->stmt, InsertStmt) &&
			!IsA(raw->stmt, UpdateStmt) && !IsA(raw->stmt, DeleteStmt) &&
			!IsA(raw->stmt, MergeStmt))
			return NIL;
		statement->text = raw->stmt_len > 0 ? pnstrdup(start, raw->stmt_len) :
											  pstrdup(start);
		statements = lappend(statements, statement);
	}
	return statements;
}

static SyncsubSqlBody *
read_body(HeapTuple tuple)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub handler", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SyncsubSqlBody *body = palloc(sizeof(SyncsubSqlBody));
	bool isnull;

	*body = (SyncsubSqlBody){
		.context = context,
		.function = {.fn_oid = ((Form_pg_proc) GETSTRUCT(tuple))->oid,
					 .fn_stats = TRACK_FUNC_PL},
		.names = prepare_sql_fn_parse_info(tuple, NULL, InvalidOid),
		.statements = split_queries(TextDatumGetCString(
			SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull))),
		.xmin = HeapTupleHeaderGetRawXmin(tuple->t_data),
		.tid = tuple->t_self,
	};
	MemoryContextSwitchTo(caller);
	if (body->statements == NIL)
	{
		MemoryContextDelete(context);
		return NULL;
	}
	MemoryContextSetParent(context, CacheMemoryContext);
	return body;
}

void
syncsub_sql_body_refresh(SyncsubSqlBody **body, Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	if (*body && ((*body)->xmin != HeapTupleHeaderGetRawXmin(tuple->t_data) ||
				  !ItemPointerEquals(&(*body)->tid, &tuple->t_self)))
		syncsub_sql_body_free(body);
	if (*body == NULL && is_simple_function(tuple))
		*body = read_body(tuple);
	ReleaseSysCache(tuple);
}

static void
add_context(void *arg)
{
	const SyncsubSqlBody *body = arg;

	errcontext("SQL function \"%s\" statement %d", body->names->fname,
			   body->running);
}

static void
set_up_parser(struct ParseState *pstate, void *names)
{
	sql_fn_parser_setup(pstate, names);
}

static void
forget_plans(SyncsubSqlBody *body)
{
	ListCell *cell;

	foreach(cell, body->statements)
	{
		Statement *statement = lfirst(cell);

		if (statement->plan)
			SPI_freeplan(statement->plan);
		statement->plan = NULL;
	}
}

void
syncsub_sql_body_run(SyncsubSqlBody *body, ParamListInfo argument)
{
	ErrorContextCallback context = {error_context_stack, add_context, body};
	FunctionCallInfoBaseData call = {.flinfo = &body->function};
	PgStat_FunctionCallUsage usage;
	ListCell *cell;

	if (++body->calls >= FIRST_REPLAN && pg_popcount64(body->calls) == 1)
		forget_plans(body);
	InvokeFunctionExecuteHook(body->function.fn_oid);
	pgstat_init_function_usage(&call, &usage);
	error_context_stack = &context;
	foreach(cell, body->statements)
	{
		Statement *statement = lfirst(cell);

		body->running = foreach_current_index(cell) + 1;
		if (statement->plan == NULL)
			statement->plan = syncsub_keep_plan(
				SPI_prepare_params(statement->text, set_up_parser, body->names,
								   CURSOR_OPT_GENERIC_PLAN),
				statement->text);
		if (SPI_execute_plan_extended(
				statement->plan, &(SPIExecuteOptions){.params = argument,
													  .dest = None_Receiver}) <
			0)
			elog(ERROR, "could not execute \"%s\"", statement->text);
	}
	error_context_stack = context.previous;
	pgstat_end_function_usage(&usage, true);
}

void
syncsub_sql_body_free(SyncsubSqlBody **body)
{
	if (*body == NULL)
		return;
	forget_plans(*body);
	MemoryContextDelete((*body)->context);
	*body = NULL;
}
