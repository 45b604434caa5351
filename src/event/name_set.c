/*-------------------------------------------------------------------------
 *
 * name_set.c
 *	  A set of names: event types, or tags.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "lib/qunique.h"
#include "utils/builtins.h"

#include "event/name_set.h"
#include "pg/compat.h"
#include "pg/datum.h"

static int
compare_names(const void *a, const void *b)
{
	return DatumGetInt32(DirectFunctionCall2(
		bttext_pattern_cmp, *(const Datum *) a, *(const Datum *) b));
}

SyncsubNames
syncsub_names(Datum *names, int count)
{
	qsort(names, count, sizeof(Datum), compare_names);
	return (SyncsubNames){
		names, (int) qunique(names, count, sizeof(Datum), compare_names)};
}

SyncsubNames
syncsub_names_from_array(Datum array)
{
	Datum *names;
	int count = syncsub_unpack_texts(array, &names);

	return syncsub_names(names, count);
}

bool
syncsub_names_contain(const SyncsubNames *set, Datum name)
{
	return bsearch(&name, set->names, set->count, sizeof(Datum),
				   compare_names) != NULL;
}
