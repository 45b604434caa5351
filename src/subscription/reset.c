/*-------------------------------------------------------------------------
 *
 * reset.c
 *	  The configured function that removes one stream's rows from a projection.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/regproc.h"
#include "utils/varlena.h"

#include "subscription/reset.h"

#define PURPOSE "reset function"

bool
syncsub_resets_stream(Form_pg_proc function)
{
	return syncsub_is_plain_function(function, 1) &&
		   function->proargtypes.values[0] == TEXTOID;
}

/* Among overloads, a bare name means the one that takes a text. */
static Oid
find_by_name(const char *name)
{
	Oid oid;

	if (strchr(name, '('))
		return DatumGetObjectId(
			DirectFunctionCall1(regprocedurein, CStringGetDatum(name)));
	oid = LookupFuncName(textToQualifiedNameList(cstring_to_text(name)), 1,
						 &(Oid){TEXTOID}, true);
	return OidIsValid(oid) ? oid :
							 DatumGetObjectId(DirectFunctionCall1(
								 regprocin, CStringGetDatum(name)));
}

SyncsubFunction
syncsub_reset_define(const char *name)
{
	Form_pg_proc function = syncsub_find_function(find_by_name(name), PURPOSE);

	if (!syncsub_resets_stream(function))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s cannot be the option \"reset\"",
				   format_procedure(function->oid)),
			errdetail(
				"That is a function that takes a stream's id as text, and does not return a set."));
	return syncsub_function_authorize(function, PURPOSE);
}

Oid
syncsub_reset_enter(SyncsubSubscription *subscription, SyncsubSavedRole *saved)
{
	SyncsubFunction *reset = &subscription->reset;
	const char *problem = subscription->options.reset ?
							  syncsub_function_problem(reset, PURPOSE,
													   TEXTOID) :
							  "it has no option \"reset\"";

	if (problem)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("subscription \"%s\" cannot be reset: %s", subscription->id,
				   problem),
			errhint(
				"Restore the function, or change the option with syncsub_configure()."));
	syncsub_role_switch(saved, reset->owner, reset->search_path);
	syncsub_settings_pin(&subscription->handler.settings);
	return reset->oid;
}
