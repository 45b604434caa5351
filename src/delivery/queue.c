/*-------------------------------------------------------------------------
 *
 * queue.c
 *	  The queue of deliveries: which subscription is to get which event next.
 *
 * Each recipient has a list of its events in position order, and a cursor.  The
 * recipients that have an event waiting, and whose handler is not running, are
 * in a heap.  It is ordered by call, and within a call by
 * syncsub_delivery_order().
 *
 * Every call, nested or not, adds its events and then empties the heap.  So a
 * nested call serves the outer call's remaining events before its own, no
 * subscription is entered twice or sees events out of order, and a running one
 * is served by the loop that called it, as soon as it returns.
 *
 * A handler can catch an error, which undoes whatever happened in its
 * subtransaction.  Events, deliveries and failures therefore record the
 * subtransaction in which they came about.  Subtransaction ids only rise, so an
 * abort undoes just those with its own id or a higher one, and these are always
 * at the end of their lists.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "common/hashfn.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "delivery/queue.h"
#include "event/cause.h"
#include "pg/contract.h"
#include "pg/datum.h"
#include "subscription/cache.h"

#define NO_EVENT (-1)

typedef struct Event
{
	SyncsubRow row;
	const char *appended_by; /* the subscription that was running, if any */
	int cause;				 /* the event that it was handling */
	int depth;
	int call;
	SyncsubDeliveryKind kind;
	bool repeated;
	SubTransactionId subxact;
} Event;

typedef struct Failure
{
	int call;
	int calls_so_far;
	SubTransactionId subxact;
} Failure;

/* An event that is queued for one recipient. */
typedef struct Entry
{
	SyncsubSubscription *subscription; /* as defined when it was picked */
	int event;
	SubTransactionId subxact; /* of the delivery */
} Entry;

typedef struct Recipient
{
	Entry *entries;
	int count;
	int capacity;
	int next;
	int singly_until; /* entries before this one are not grouped */

	pairingheap_node node;
	bool in_heap;

	bool running;
	int handling;	  /* the first entry of the running delivery */
	SyncsubRow cause; /* the first of them that has passed the filter */
	int failed_event; /* the earliest event that an error passing through is about */
	struct Recipient *outer; /* the next one down the stack */
} Recipient;

/*
 * An element of the hash table that finds a recipient by subscription number.
 */
typedef struct RecipientRef
{
	int64 number;
	char status;
	Recipient *recipient;
} RecipientRef;

#define SH_PREFIX recipients
#define SH_ELEMENT_TYPE RecipientRef
#define SH_KEY_TYPE int64
#define SH_KEY number
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline pg_attribute_unused()
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Queue
{
	MemoryContext context;
	int calls;
	int appended;
	Event *events;
	int count;
	int capacity;
	recipients_hash *recipients; /* NULL until there is one */
	pairingheap heap;
	Recipient *running; /* the innermost */
	SubTransactionId last_subxact;
	int failed_event; /* the earliest that the latest abort found being handled */
	Failure *failures;
	int nfailures;
	int failures_capacity;
} Queue;

int syncsub_max_depth = 32;

static Queue *queue = NULL;

/*
 * Returns the current subtransaction, and notes that the queue has changed in
 * it.
 */
static SubTransactionId
note_subxact(void)
{
	SubTransactionId id = GetCurrentSubTransactionId();

	queue->last_subxact = Max(queue->last_subxact, id);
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
				   MemoryContextAlloc(queue->context, size * *capacity);
}

int
syncsub_delivery_order(const SyncsubSubscription *a, int a_event,
					   const SyncsubSubscription *b, int b_event)
{
	bool takes_array = a->handler.takes_array;

	if (takes_array != b->handler.takes_array)
		return takes_array ? 1 : -1;
	if (a == b || (!takes_array && a_event != b_event))
		return a_event - b_event;
	return strcmp(a->id, b->id);
}

static const Entry *
next_entry(const pairingheap_node *node)
{
	const Recipient *recipient = pairingheap_const_container(Recipient, node,
															 node);

	return &recipient->entries[recipient->next];
}

/* The heap gives the greatest first, so the earlier delivery is greater. */
static int
compare_recipients(const pairingheap_node *left, const pairingheap_node *right,
				   void *arg)
{
	const Entry *a = next_entry(left);
	const Entry *b = next_entry(right);

	if (queue->events[a->event].call != queue->events[b->event].call)
		return b->event - a->event;
	return syncsub_delivery_order(b->subscription, b->event, a->subscription,
								  a->event);
}

static void
add_to_heap_if_ready(Recipient *recipient)
{
	if (recipient->in_heap || recipient->running ||
		recipient->next == recipient->count)
		return;
	pairingheap_add(&queue->heap, &recipient->node);
	recipient->in_heap = true;
}

static void
undo_subtransaction(SubXactEvent event, SubTransactionId aborted,
					SubTransactionId parent, void *arg)
{
	recipients_iterator iterator;
	RecipientRef *ref;

	if (event != SUBXACT_EVENT_ABORT_SUB || queue == NULL)
		return;
	queue->failed_event = INT_MAX;
	if (queue->last_subxact < aborted)
		return;

	while (queue->running &&
		   queue->running->entries[queue->running->handling].subxact >= aborted)
	{
		queue->failed_event = Min(queue->failed_event,
								  queue->running->failed_event);
		queue->running->running = false;
		queue->running = queue->running->outer;
	}
	while (queue->count > 0 &&
		   queue->events[queue->count - 1].subxact >= aborted)
		pfree(queue->events[--queue->count].row);

	while (queue->nfailures > 0 &&
		   queue->failures[queue->nfailures - 1].subxact >= aborted)
		queue->nfailures--;

	if (queue->recipients == NULL)
		return;
	pairingheap_reset(&queue->heap);
	recipients_start_iterate(queue->recipients, &iterator);
	while ((ref = recipients_iterate(queue->recipients, &iterator)) != NULL)
	{
		Recipient *recipient = ref->recipient;

		while (recipient->next > 0 &&
			   recipient->entries[recipient->next - 1].subxact >= aborted)
			recipient->next--;
		while (recipient->count > 0 &&
			   recipient->entries[recipient->count - 1].event >= queue->count)
			recipient->count--;
		recipient->in_heap = false;
		add_to_heap_if_ready(recipient);
	}
}

void
syncsub_queue_run(void (*function)(void *), void *arg)
{
	static bool registered = false;
	Queue state;

	if (queue != NULL)
	{
		function(arg);
		return;
	}

	if (!registered)
		RegisterSubXactCallback(undo_subtransaction, NULL);
	registered = true;
	state = (Queue){.context = CurrentMemoryContext,

					.heap.ph_compare = compare_recipients};
	queue = &state;
	syncsub_cache_pin();
	PG_TRY();
	{
		function(arg);
	}
	PG_FINALLY();
	{
		syncsub_cache_unpin();
		queue = NULL;
	}
	PG_END_TRY();
}

static const Entry *
running_entry(void)
{
	return queue->running ? &queue->running->entries[queue->running->handling] :
							NULL;
}

bool
syncsub_queue_is_active(void)
{
	return queue != NULL;
}

bool
syncsub_queue_is_repeating(void)
{
	return queue && queue->running &&
		   queue->events[running_entry()->event].repeated;
}

/* A handler may append nothing for such an event, which it has had before. */
static bool
is_repeated_by_rebuild(const Entry *entry)
{
	const Event *event = &queue->events[entry->event];

	return event->repeated &&
		   (event->kind == SYNCSUB_REBUILD || event->kind == SYNCSUB_ERASURE);
}

/*
 * Lists the subscriptions in the loop that led here, in the order in which
 * they ran, or if there is no loop, those of the whole chain.
 */
static char *
describe_chain(const Entry *entry)
{
	List *ids = list_make1(makeString(entry->subscription->id));
	StringInfoData result;
	ListCell *cell;

	for (const Event *event = &queue->events[entry->event]; event->appended_by;
		 event = &queue->events[event->cause])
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
	const Entry *entry;

	if (queue == NULL || count == 0)
		return;

	if (queue->appended + count > SYNCSUB_MAX_EVENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many events in one call"),
				errdetail("The limit is %d, with all that the call triggers.",
						  SYNCSUB_MAX_EVENTS));

	entry = running_entry();
	if (entry && is_repeated_by_rebuild(entry))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"subscription \"%s\" cannot append events while it is being rebuilt",
				entry->subscription->id),
			errdetail("They would be stored a second time."),
			errhint("Have the handler test syncsub_replaying()."));
	if (entry && queue->events[entry->event].depth >= syncsub_max_depth)
		ereport(
			ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
			errmsg("chain of events through subscriptions %s is deeper than %d",
				   describe_chain(entry), syncsub_max_depth),
			errhint(
				"Make a handler stop appending, or raise \"syncsub.max_depth\" if the chain does end."));
}

int
syncsub_queue_add_call(int count)
{
	queue->appended += count;
	return ++queue->calls;
}

void
syncsub_queue_add_event(SyncsubEvent *event, SyncsubDeliveryKind kind,
						bool repeated)
{
	const Entry *cause = running_entry();
	MemoryContext caller = MemoryContextSwitchTo(queue->context);
	Event added = {.row = syncsub_row_from_event(event),
				   .cause = NO_EVENT,
				   .call = queue->calls,
				   .kind = kind,
				   .repeated = repeated,
				   .subxact = note_subxact()};

	MemoryContextSwitchTo(caller);
	if (cause)
	{
		added.appended_by = cause->subscription->id;
		added.cause = cause->event;
		added.depth = queue->events[cause->event].depth + 1;
	}
	queue->events = grow(queue->events, queue->count, &queue->capacity,
						 sizeof(Event));
	queue->events[queue->count++] = added;
}

/*
 * Recipients are known by number, because a handler that changes a subscription
 * makes the cache load all of them anew.
 */
static Recipient *
find_recipient(int64 number)
{
	RecipientRef *ref;
	bool found;

	if (queue->recipients == NULL)
		queue->recipients = recipients_create(queue->context, 4, NULL);
	ref = recipients_lookup(queue->recipients, number);
	if (ref == NULL)
	{
		Recipient *recipient = MemoryContextAllocZero(queue->context,
													  sizeof(Recipient));

		ref = recipients_insert(queue->recipients, number, &found);
		ref->recipient = recipient;
	}
	return ref->recipient;
}

void
syncsub_queue_add_recipient(SyncsubSubscription *subscription)
{
	Recipient *recipient = find_recipient(subscription->number);

	Assert(syncsub_cache_is_pinned());
	recipient->entries = grow(recipient->entries, recipient->count,
							  &recipient->capacity, sizeof(Entry));
	recipient->entries[recipient->count++] = (Entry){
		.subscription = subscription, .event = queue->count - 1};
	add_to_heap_if_ready(recipient);
}

bool
syncsub_queue_take(SyncsubDelivery *delivery)
{
	Recipient *recipient;
	Entry *first;
	bool grouped;
	int count = 1;

	if (pairingheap_is_empty(&queue->heap))
		return false;
	recipient = pairingheap_container(Recipient, node,
									  pairingheap_first(&queue->heap));
	first = &recipient->entries[recipient->next];
	grouped = recipient->next >= recipient->singly_until &&
			  (first->subscription->handler.takes_array ||
			   is_repeated_by_rebuild(first));
	while (grouped && recipient->next + count < recipient->count &&
		   queue->events[first[count].event].call ==
			   queue->events[first->event].call)
		count++;

	delivery->subscription = first->subscription;
	delivery->rows = palloc(sizeof(Datum) * count);
	delivery->count = count;
	delivery->kind = queue->events[first->event].kind;
	delivery->repeated = queue->events[first->event].repeated;
	for (int i = 0; i < count; i++)
	{
		delivery->rows[i] = PointerGetDatum(queue->events[first[i].event].row);
		first[i].subxact = note_subxact();
	}

	pairingheap_remove_first(&queue->heap);
	recipient->in_heap = false;
	recipient->handling = recipient->next;
	recipient->next += count;
	recipient->running = true;
	recipient->cause = NULL;
	recipient->failed_event = first->event;
	recipient->outer = queue->running;
	queue->running = recipient;
	return true;
}

void
syncsub_queue_finish(SyncsubDelivery *delivery)
{
	Recipient *recipient = queue->running;

	pfree(delivery->rows);
	queue->running = recipient->outer;
	recipient->running = false;
	add_to_heap_if_ready(recipient);
}

bool
syncsub_queue_error_is_foreign(void)
{
	/* The rollback has removed all events that the delivery caused. */
	if (queue->failed_event >= queue->count)
		return false;
	queue->running->failed_event = Min(queue->running->failed_event,
									   queue->failed_event);
	return true;
}

void
syncsub_queue_split(void)
{
	queue->running->singly_until = queue->running->next;
	queue->running->next = queue->running->handling;
}

void
syncsub_queue_note_failure(void)
{
	queue->failures = grow(queue->failures, queue->nfailures,
						   &queue->failures_capacity, sizeof(Failure));
	queue->failures[queue->nfailures++] = (Failure){
		queue->events[running_entry()->event].call, queue->calls,
		note_subxact()};
}

bool
syncsub_queue_call_failed(int call)
{
	for (int i = queue->nfailures - 1;
		 i >= 0 && queue->failures[i].calls_so_far >= call; i--)
	{
		if (queue->failures[i].call == call)
			return true;
	}
	return false;
}

static const Recipient *
find_if_queued(int64 number)
{
	const RecipientRef *ref = queue && queue->recipients ?
								  recipients_lookup(queue->recipients, number) :
								  NULL;

	return ref ? ref->recipient : NULL;
}

bool
syncsub_queue_is_calling(int64 subscription)
{
	const Recipient *recipient = find_if_queued(subscription);

	return recipient && recipient->running;
}

bool
syncsub_queue_owes(int64 subscription, const text *stream)
{
	const Recipient *recipient = find_if_queued(subscription);

	if (recipient == NULL)
		return false;
	for (int i = recipient->running ? recipient->handling : recipient->next;
		 i < recipient->count; i++)
	{
		SyncsubEvent event;

		syncsub_event_from_row(&event,
							   queue->events[recipient->entries[i].event].row);
		if (syncsub_text_equal(PointerGetDatum(syncsub_event_stream(&event)),
							   PointerGetDatum(stream)))
			return true;
	}
	return false;
}

void
syncsub_queue_note_cause(SyncsubRow row)
{
	queue->running->cause = row;
}

Jsonb *
syncsub_queue_to_inherit(void)
{
	return queue && queue->running && queue->running->cause ?
			   syncsub_cause_to_inherit(queue->running->cause) :
			   NULL;
}
