/*-------------------------------------------------------------------------
 *
 * filter.c
 *	  A subscription's filter: one SQL expression over an event's columns.
 *
 * A filter is evaluated with the rights of whoever happens to be writing, so
 * it may use nothing that a user can define or replace.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "pg/extension.h"
#include "pg/role.h"
#include "subscription/filter.h"

#define NOT_BUILT_IN                                                           \
	"it uses a function, operator, type or collation that is not built in"

struct SyncsubFilter
{
	ExprState *state;
	ExprContext *context;
};

/* These settings can change how a predicate is written or read. */
static const char *const predicate_settings[][2] = {
	{"array_nulls", "on"},
	{"bytea_output", "hex"},
	{"DateStyle", "ISO, YMD"},
	{"extra_float_digits", "3"},
	{"IntervalStyle", "postgres"},
	{"lc_monetary", "C"},
	{"quote_all_identifiers", "off"},
	{"standard_conforming_strings", "on"},
	{"TimeZone", "UTC"},
	{"transform_null_equals", "off"},
	{"xmloption", "content"},
};

static void
pin_predicate_settings(void)
{
	for (int i = 0; i < lengthof(predicate_settings); i++)
		syncsub_pin_setting(predicate_settings[i][0], predicate_settings[i][1]);
}

static void
refuse(const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg_internal("%s", cause));
}

static bool
is_star(const Node *node)
{
	return IsA(node, ColumnRef) &&
		   IsA(llast(((const ColumnRef *) node)->fields), A_Star);
}

/* The grammar's expression mode takes all that can follow SELECT. */
static Node *
raw_expression(const char *source)
{
	SelectStmt *select = castNode(
		SelectStmt,
		linitial_node(RawStmt, raw_parser(source, RAW_PARSE_PLPGSQL_EXPR))
			->stmt);
	SelectStmt *bare = makeNode(SelectStmt);
	ResTarget *target = list_length(select->targetList) == 1 ?
							linitial(select->targetList) :
							NULL;

	bare->targetList = select->targetList;
	bare->limitOption = select->limitOption;
	if (target == NULL || target->name != NULL || !equal(select, bare) ||
		is_star(target->val))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("it is not a single expression"));
	return target->val;
}

/*
 * Analysis runs the input functions of literals, and so the constraints of any
 * domain within their types.  So other schemas are refused before that.
 */
static bool
check_names(Node *node, void *context)
{
	List *name = NIL;

	if (node == NULL)
		return false;
	if (IsA(node, TypeName))
		name = ((TypeName *) node)->names;
	else if (IsA(node, FuncCall))
		name = ((FuncCall *) node)->funcname;
	else if (IsA(node, A_Expr))
		name = ((A_Expr *) node)->name;
	if (list_length(name) > 1 &&
		strcmp(strVal(list_nth(name, list_length(name) - 2)), "pg_catalog") !=
			0)
		refuse(NOT_BUILT_IN);
	return raw_expression_tree_walker(node, check_names, context);
}

static Node *
parse_expression(const char *source)
{
	Relation events = syncsub_open(SYNCSUB_EVENTS, AccessShareLock);
	ParseState *pstate = make_parsestate(NULL);
	Node *expression = raw_expression(source);

	check_names(expression, NULL);
	pstate->p_sourcetext = source;
	addNSItemToQuery(pstate,
					 addRangeTableEntryForRelation(
						 pstate, events, AccessShareLock, NULL, false, true),
					 false, true, true);
	expression = transformWhereClause(pstate, expression,
									  EXPR_KIND_INDEX_PREDICATE, "filter");
	assign_expr_collations(pstate, expression);
	free_parsestate(pstate);
	relation_close(events, NoLock);
	return expression;
}

static bool
is_user_object(Oid oid, void *context)
{
	return oid >= FirstNormalObjectId;
}

static bool
check_node(Node *node, void *context)
{
	Oid opno = InvalidOid;

	if (node == NULL)
		return false;
	if (IsA(node, List) || IsA(node, CaseWhen))
		return expression_tree_walker(node, check_node, context);

	if (IsA(node, Var) && ((Var *) node)->varattno <= 0)
		refuse("it uses a system column or the whole row");
	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		opno = ((OpExpr *) node)->opno;
	else if (IsA(node, ScalarArrayOpExpr))
		opno = ((ScalarArrayOpExpr *) node)->opno;

	if (check_functions_in_node(node, is_user_object, NULL) ||
		is_user_object(opno, NULL) || is_user_object(exprType(node), NULL) ||
		is_user_object(exprCollation(node), NULL))
		refuse(NOT_BUILT_IN);
	return expression_tree_walker(node, check_node, context);
}

/* Parses a filter, and raises unless it is one that anybody may safely run. */
static Node *
parse_and_check(const char *source)
{
	Node *expression = parse_expression(source);

	check_node(expression, NULL);
	if (contain_mutable_functions(
			(Node *) expression_planner((Expr *) expression)))
		refuse("it uses a function, operator or cast that is not immutable");
	return expression;
}

static char *
make_predicate(const char *filter)
{
	SyncsubSavedRole session = {0};
	Node *expression;
	char *predicate;

	syncsub_role_switch(&session, GetUserId(), SYNCSUB_SYSTEM_PATH);
	expression = parse_and_check(filter);

	pin_predicate_settings();
	predicate = deparse_expression(
		expression,
		deparse_context_for("syncsub_events",
							syncsub_extension()->rels[SYNCSUB_EVENTS]),
		false, false);
	syncsub_role_restore(&session);

	/* Whatever would fail a writer should fail the subscriber instead. */
	syncsub_filter_compile(predicate, CurrentMemoryContext);
	return predicate;
}

char *
syncsub_filter_to_predicate(const char *filter)
{
	MemoryContext context = CurrentMemoryContext;
	char *volatile predicate = NULL;

	PG_TRY();
	{
		predicate = make_predicate(filter);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());
		ErrorData *error;

		if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
			category != ERRCODE_DATA_EXCEPTION &&
			category != ERRCODE_FEATURE_NOT_SUPPORTED &&
			category != ERRCODE_INVALID_SCHEMA_NAME)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();

		/* The parser's position is in the filter, not in the client's query. */
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid filter: %s", error->message),
			error->detail ? errdetail_internal("%s", error->detail) : 0,
			errhint(
				"A filter is one boolean expression over the columns of syncsub_event, with the rules of an index predicate and with built-in functions only."),
			error->cursorpos > 0 ? internalerrquery(filter) : 0,
			internalerrposition(error->cursorpos));
	}
	PG_END_TRY();
	return predicate;
}

static void
add_context(void *predicate)
{
	errcontext("stored filter \"%s\"", (const char *) predicate);
}

SyncsubFilter *
syncsub_filter_compile(const char *predicate, MemoryContext context)
{
	/* It joins the lasting context only once nothing can fail any more. */
	MemoryContext own = AllocSetContextCreate(
		CurrentMemoryContext, "syncsub filter", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(own);
	SyncsubFilter *filter = palloc(sizeof(SyncsubFilter));
	SyncsubSavedRole session = {0};
	TupleDesc desc = syncsub_pin_event_desc();
	ErrorContextCallback callback = {error_context_stack, add_context,
									 unconstify(char *, predicate)};

	syncsub_role_switch(&session, GetUserId(), SYNCSUB_SYSTEM_PATH);
	pin_predicate_settings();

	/*
	 * A stored predicate is checked again, as it may come from an edited dump.
	 */
	error_context_stack = &callback;
	filter->state = ExecInitQual(
		list_make1(expression_planner((Expr *) parse_and_check(predicate))),
		NULL);
	error_context_stack = callback.previous;
	syncsub_role_restore(&session);

	filter->context = CreateStandaloneExprContext();
	filter->context->ecxt_scantuple = MakeSingleTupleTableSlot(
		CreateTupleDescCopy(desc), &TTSOpsVirtual);
	ReleaseTupleDesc(desc);
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(own, context);
	return filter;
}

bool
syncsub_filter_matches(SyncsubFilter *filter, const SyncsubEvent *event)
{
	TupleTableSlot *slot = ExecClearTuple(filter->context->ecxt_scantuple);

	memcpy(slot->tts_values, event->values, sizeof(event->values));
	memcpy(slot->tts_isnull, event->nulls, sizeof(event->nulls));
	ExecStoreVirtualTuple(slot);

	/* Reset first: a filter that raised has left its memory behind. */
	ResetExprContext(filter->context);
	return ExecQual(filter->state, filter->context);
}
