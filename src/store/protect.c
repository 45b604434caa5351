/*-------------------------------------------------------------------------
 *
 * protect.c
 *	  Refusing statements that would change or remove rows behind the
 *	  extension's back.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "replication/logicalworker.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "pg/datum.h"
#include "pg/extension.h"
#include "pg/schema.h"
#include "pg/spi.h"
#include "store/protect.h"

static bool
may_change_rows(void)
{
	return syncsub_sql_is_running() || IsLogicalWorker() ||
		   syncsub_extension_script_is_running();
}

void
syncsub_protect_table(Relation table)
{
	if (!may_change_rows())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot change or remove the rows of \"%s\" directly",
				   RelationGetRelationName(table)),
			errdetail(
				"The table belongs to extension syncsub, whose functions keep its tables consistent."),
			errhint(
				"To empty the store between tests, call syncsub_truncate(), and have your cleaner pass over the tables whose names begin with \"syncsub_\"."));
}

void
syncsub_protect_subscription(Relation table, HeapTuple old_row,
							 HeapTuple new_row)
{
	TupleDesc desc = RelationGetDescr(table);
	int state = syncsub_column_number(SYNCSUB_SUBSCRIPTIONS, "state");

	for (int i = 0; i < desc->natts && !may_change_rows(); i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		bool was_null;
		bool is_null;
		Datum before = heap_getattr(old_row, i + 1, desc, &was_null);
		Datum after = heap_getattr(new_row, i + 1, desc, &is_null);

		if (was_null || is_null ?
				was_null == is_null :
				datum_image_eq(before, after, column->attbyval, column->attlen))
			continue;
		if (i != state || is_null || syncsub_text_is(before, "rebuilding") ||
			syncsub_text_is(after, "rebuilding"))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change column \"%s\" of a subscription directly",
					   NameStr(column->attname)),
				errhint(
					"Use syncsub_subscribe(..., replace => true) or one of the life-cycle functions."));
	}
}
