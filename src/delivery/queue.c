/*-------------------------------------------------------------------------
 *
 * queue.c
 *	  The events in flight, and who is to get which of them next.
 *
 * Each subscription has an inbox, which lists its events in position order
 * and has a cursor.  Inboxes that have something to deliver and whose handler
 * is not running are in a heap, ordered as deliveries are promised: by call,
 * event handlers before array handlers, by event, by subscription id.
 *
 * Every call, nested or not, adds its events and then empties the heap.  So a
 * nested call serves the outer call's remaining events before its own, no
 * subscription is entered twice or sees events out of order, and a running one
 * is served by the loop that called it, as soon as it returns.
 *
 * A handler can catch an error, which undoes whatever happened in its
 * subtransaction.  Events, deliveries and running handlers are therefore
 * stamped with the subtransaction in which they came about.  Subtransaction
 * ids only rise, so an abort undoes just those with its own id or a higher one,
 * and these are always at the end of their lists.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/contract.h"
#include "delivery/queue.h"

#define NO_EVENT (-1)

typedef struct Event
{
	SyncsubRow row;
	const char *appended_by; /* the subscription that was running, if any */
	int cause;				 /* the event that it was handling */
	int depth;
	int call;
	SyncsubDeliveryKind kind;
	SubTransactionId stamp;
} Event;

typedef struct Failure
{
	int call;
	int calls_so_far;
	SubTransactionId stamp;
} Failure;

typedef struct Letter
{
	SyncsubSubscription *subscription; /* as defined when it was picked */
	int event;
	SubTransactionId stamp; /* of the delivery */
} Letter;

typedef struct SyncsubInbox
{
	int64 number;
	Letter *letters;
	int count;
	int capacity;
	int next;
	int singly_until; /* letters before this one are not grouped */

	pairingheap_node node;
	bool in_heap;

	bool running;
	int handling; /* the first letter of the running delivery */
	int blamed; /* the earliest event that an error passing through is about */
	struct SyncsubInbox *outer; /* the next one down the stack */
} Inbox;

typedef struct Flight
{
	MemoryContext context;
	uint64 number;
	int calls;
	int appended;
	Event *events;
	int count;
	int capacity;
	List *inboxes;
	pairingheap heap;
	Inbox *running; /* the innermost */
	SubTransactionId last_stamp;
	int blamed; /* of the handlers that the latest abort cut short */
	Failure *failures;
	int nfailures;
	int failures_capacity;

	/* The cache that the first recipient came from. */
	MemoryContext cache;
} Flight;

int syncsub_max_depth = 32;

static Flight *flight = NULL;

static SubTransactionId
stamp(void)
{
	SubTransactionId id = GetCurrentSubTransactionId();

	flight->last_stamp = Max(flight->last_stamp, id);
	return id;
}

/* Makes room for one more element. */
static void *
grow(void *array, int count, int *capacity, Size size)
{
	if (count < *capacity)
		return array;
	*capacity = Max(4, 2 * count);
	return array ? repalloc(array, size * *capacity) :
				   MemoryContextAlloc(flight->context, size * *capacity);
}

/* The heap gives the greatest first, so the earlier delivery is greater. */
static int
compare_inboxes(const pairingheap_node *left, const pairingheap_node *right,
				void *arg)
{
	const Inbox *left_inbox = pairingheap_const_container(Inbox, node, left);
	const Inbox *right_inbox = pairingheap_const_container(Inbox, node, right);
	const Letter *a = &left_inbox->letters[left_inbox->next];
	const Letter *b = &right_inbox->letters[right_inbox->next];
	bool takes_array = a->subscription->handler.takes_array;

	if (flight->events[a->event].call != flight->events[b->event].call)
		return b->event - a->event;
	if (takes_array != b->subscription->handler.takes_array)
		return takes_array ? -1 : 1;
	if (!takes_array && a->event != b->event)
		return b->event - a->event;
	return strcmp(b->subscription->id, a->subscription->id);
}

static void
offer(Inbox *inbox)
{
	if (inbox->in_heap || inbox->running || inbox->next == inbox->count)
		return;
	pairingheap_add(&flight->heap, &inbox->node);
	inbox->in_heap = true;
}

static void
undo_subtransaction(SubXactEvent event, SubTransactionId aborted,
					SubTransactionId parent, void *arg)
{
	ListCell *cell;

	if (event != SUBXACT_EVENT_ABORT_SUB || flight == NULL)
		return;
	flight->blamed = INT_MAX;
	if (flight->last_stamp < aborted)
		return;

	while (flight->running &&
		   flight->running->letters[flight->running->handling].stamp >= aborted)
	{
		flight->blamed = Min(flight->blamed, flight->running->blamed);
		flight->running->running = false;
		flight->running = flight->running->outer;
	}
	while (flight->count > 0 &&
		   flight->events[flight->count - 1].stamp >= aborted)
		pfree(flight->events[--flight->count].row);

	while (flight->nfailures > 0 &&
		   flight->failures[flight->nfailures - 1].stamp >= aborted)
		flight->nfailures--;

	pairingheap_reset(&flight->heap);
	foreach(cell, flight->inboxes)
	{
		Inbox *inbox = lfirst(cell);

		while (inbox->next > 0 &&
			   inbox->letters[inbox->next - 1].stamp >= aborted)
			inbox->next--;
		while (inbox->count > 0 &&
			   inbox->letters[inbox->count - 1].event >= flight->count)
			inbox->count--;
		inbox->in_heap = false;
		offer(inbox);
	}
}

void
syncsub_queue_run(void (*function)(void *), void *arg)
{
	static uint64 flights = 0;
	Flight state;

	if (flight != NULL)
	{
		function(arg);
		return;
	}

	if (flights == 0)
		RegisterSubXactCallback(undo_subtransaction, NULL);
	state = (Flight){.context = CurrentMemoryContext,
					 .number = ++flights,
					 .heap.ph_compare = compare_inboxes};
	flight = &state;
	syncsub_cache_pin();
	PG_TRY();
	{
		function(arg);
	}
	PG_FINALLY();
	{
		syncsub_cache_unpin();
		flight = NULL;
	}
	PG_END_TRY();
}

static const Letter *
running_letter(void)
{
	return flight->running ?
			   &flight->running->letters[flight->running->handling] :
			   NULL;
}

bool
syncsub_queue_is_active(void)
{
	return flight != NULL;
}

SyncsubDeliveryKind
syncsub_queue_running_kind(void)
{
	return flight && flight->running ?
			   flight->events[running_letter()->event].kind :
			   SYNCSUB_LIVE;
}

/*
 * Lists the subscriptions in the loop that led here, in the order in which
 * they ran, or if there is no loop, those of the whole chain.
 */
static char *
describe_chain(const Letter *letter)
{
	List *ids = list_make1(makeString(letter->subscription->id));
	StringInfoData result;
	ListCell *cell;

	for (const Event *event = &flight->events[letter->event];
		 event->appended_by; event = &flight->events[event->cause])
	{
		String *id = makeString(pstrdup(event->appended_by));

		if (list_member(ids, id))
			break;
		ids = lcons(id, ids);
	}

	initStringInfo(&result);
	foreach(cell, ids)
		appendStringInfo(&result, "%s\"%s\"", result.len > 0 ? ", " : "",
						 strVal(lfirst(cell)));
	return result.data;
}

void
syncsub_queue_check_append(int count)
{
	const Letter *letter;

	if (flight == NULL || count == 0)
		return;

	if (flight->appended + count > SYNCSUB_MAX_EVENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many events in one call"),
				errdetail("The limit is %d, with all that the call triggers.",
						  SYNCSUB_MAX_EVENTS));

	letter = running_letter();
	if (syncsub_queue_running_kind() == SYNCSUB_REBUILD)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"subscription \"%s\" cannot append events while it is being rebuilt",
				letter->subscription->id),
			errdetail("They would be stored a second time."),
			errhint("Have the handler test syncsub_replaying()."));
	if (letter && flight->events[letter->event].depth >= syncsub_max_depth)
		ereport(
			ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
			errmsg("chain of events through subscriptions %s is deeper than %d",
				   describe_chain(letter), syncsub_max_depth),
			errhint(
				"Make a handler stop appending, or raise \"syncsub.max_depth\" if the chain does end."));
}

int
syncsub_queue_add_call(int count)
{
	flight->appended += count;
	return ++flight->calls;
}

void
syncsub_queue_add_event(SyncsubEvent *event, SyncsubDeliveryKind kind)
{
	const Letter *cause = running_letter();
	MemoryContext caller = MemoryContextSwitchTo(flight->context);
	Event added = {.row = syncsub_row_from_event(event),
				   .cause = NO_EVENT,
				   .call = flight->calls,
				   .kind = kind,
				   .stamp = stamp()};

	MemoryContextSwitchTo(caller);
	if (cause)
	{
		added.appended_by = cause->subscription->id;
		added.cause = cause->event;
		added.depth = flight->events[cause->event].depth + 1;
	}
	flight->events = grow(flight->events, flight->count, &flight->capacity,
						  sizeof(Event));
	flight->events[flight->count++] = added;
}

/*
 * When a handler changes a subscription the cache is loaded anew, and the
 * new entries must be matched with the inboxes of the old.
 */
static Inbox *
open_inbox(const SyncsubSubscription *subscription)
{
	MemoryContext cache = GetMemoryChunkContext((void *) subscription);
	MemoryContext caller;
	ListCell *cell;
	Inbox *inbox;

	if (flight->cache == NULL)
		flight->cache = cache;
	if (flight->cache != cache)
	{
		foreach(cell, flight->inboxes)
		{
			inbox = lfirst(cell);
			if (inbox->number == subscription->number)
				return inbox;
		}
	}

	caller = MemoryContextSwitchTo(flight->context);
	inbox = palloc0(sizeof(Inbox));
	inbox->number = subscription->number;
	flight->inboxes = lappend(flight->inboxes, inbox);
	MemoryContextSwitchTo(caller);
	return inbox;
}

void
syncsub_queue_add_recipient(SyncsubSubscription *subscription)
{
	Inbox *inbox;

	if (subscription->flight != flight->number)
	{
		subscription->inbox = open_inbox(subscription);
		subscription->flight = flight->number;
	}
	inbox = subscription->inbox;
	inbox->letters = grow(inbox->letters, inbox->count, &inbox->capacity,
						  sizeof(Letter));
	inbox->letters[inbox->count++] = (Letter){.subscription = subscription,
											  .event = flight->count - 1};
	offer(inbox);
}

bool
syncsub_queue_take(SyncsubDelivery *delivery)
{
	Inbox *inbox;
	Letter *first;
	bool grouped;
	int count = 1;

	if (pairingheap_is_empty(&flight->heap))
		return false;
	inbox = pairingheap_container(Inbox, node,
								  pairingheap_first(&flight->heap));
	first = &inbox->letters[inbox->next];
	grouped = inbox->next >= inbox->singly_until &&
			  (first->subscription->handler.takes_array ||
			   flight->events[first->event].kind == SYNCSUB_REBUILD);
	while (grouped && inbox->next + count < inbox->count &&
		   flight->events[first[count].event].call ==
			   flight->events[first->event].call)
		count++;

	delivery->subscription = first->subscription;
	delivery->rows = palloc(sizeof(Datum) * count);
	delivery->count = count;
	delivery->kind = flight->events[first->event].kind;
	for (int i = 0; i < count; i++)
	{
		delivery->rows[i] = PointerGetDatum(flight->events[first[i].event].row);
		first[i].stamp = stamp();
	}

	pairingheap_remove_first(&flight->heap);
	inbox->in_heap = false;
	inbox->handling = inbox->next;
	inbox->next += count;
	inbox->running = true;
	inbox->blamed = first->event;
	inbox->outer = flight->running;
	flight->running = inbox;
	return true;
}

void
syncsub_queue_finish(SyncsubDelivery *delivery)
{
	Inbox *inbox = flight->running;

	pfree(delivery->rows);
	flight->running = inbox->outer;
	inbox->running = false;
	offer(inbox);
}

bool
syncsub_queue_blames_outer_event(void)
{
	/* The rollback has removed all events that the delivery caused. */
	if (flight->blamed >= flight->count)
		return false;
	flight->running->blamed = Min(flight->running->blamed, flight->blamed);
	return true;
}

void
syncsub_queue_split(void)
{
	flight->running->singly_until = flight->running->next;
	flight->running->next = flight->running->handling;
}

void
syncsub_queue_note_failure(void)
{
	flight->failures = grow(flight->failures, flight->nfailures,
							&flight->failures_capacity, sizeof(Failure));
	flight->failures[flight->nfailures++] = (Failure){
		flight->events[running_letter()->event].call, flight->calls, stamp()};
}

bool
syncsub_queue_call_failed(int call)
{
	for (int i = flight->nfailures - 1;
		 i >= 0 && flight->failures[i].calls_so_far >= call; i--)
	{
		if (flight->failures[i].call == call)
			return true;
	}
	return false;
}
