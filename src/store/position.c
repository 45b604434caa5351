/*-------------------------------------------------------------------------
 *
 * position.c
 *	  Handing out global positions.
 *
 * Positions come from a sequence, so that dumps, upgrades and standbys carry
 * them.  The sequence's page is changed here, under the rules of sequence.c,
 * because nextval() cannot take a range in one step, and would change the
 * caller's lastval().
 *
 * After a promotion or a point-in-time recovery, clients may have seen
 * positions that this server has never heard of.  So the first use of the
 * sequence on a new timeline jumps ahead.  The page's LSN tells on which
 * timeline it was last used.  Positions are seen as blocks of 2^32, and the
 * jump is two blocks for each timeline since, so that two recoveries from one
 * backup do not share positions either.  It lands on the start of a block,
 * which lets the view syncsub_position_ranges leave the jumps out.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/timeline.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/spi.h"
#include "store/position.h"
#include "store/table_scan.h"

/* A WAL record covers this many later positions, which a crash skips. */
#define LOG_AHEAD 1024

/*
 * PostgreSQL's own functions leave log_cnt at most here, and we keep it above.
 */
#define FOREIGN_LOG_COUNT 32

#define BLOCK_BITS 32
#define BLOCKS_PER_TIMELINE 2

typedef struct Sequence
{
	SyncsubRel which;
	Relation rel;
	Buffer buffer;
	HeapTupleData tuple;
	Form_pg_sequence_data state;
	int64 last;
} Sequence;

static void
open_sequence(Sequence *sequence, SyncsubRel which, bool for_update)
{
	Page page;
	ItemId item;

	sequence->which = which;
	sequence->rel = syncsub_open(which, for_update ? RowExclusiveLock :
													 AccessShareLock);
	sequence->buffer = ReadBuffer(sequence->rel, 0);
	LockBuffer(sequence->buffer,
			   for_update ? BUFFER_LOCK_EXCLUSIVE : BUFFER_LOCK_SHARE);
	page = BufferGetPage(sequence->buffer);
	item = PageGetItemId(page, FirstOffsetNumber);
	sequence->tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
	sequence->tuple.t_len = ItemIdGetLength(item);
	sequence->state = (Form_pg_sequence_data) GETSTRUCT(&sequence->tuple);
	sequence->last = sequence->state->last_value -
					 (sequence->state->is_called ? 0 : 1);
}

static void
close_sequence(Sequence *sequence)
{
	UnlockReleaseBuffer(sequence->buffer);
	relation_close(sequence->rel, NoLock);
}

/*
 * log_cnt says how many more values the last WAL record covers.  A record from
 * before the last checkpoint covers none, as recovery would not replay it.  Nor
 * is there any record behind the log_cnt of a page that CREATE DATABASE has
 * copied, so a backend trusts log_cnt only once it has logged the sequence
 * itself.
 */
static void
advance_sequence(Sequence *sequence, int64 count)
{
	static bool logged[SYNCSUB_NRELS];
	Form_pg_sequence_data state = sequence->state;
	Page page = BufferGetPage(sequence->buffer);
	bool covered = logged[sequence->which] && state->is_called &&
				   state->log_cnt - count > FOREIGN_LOG_COUNT &&
				   PageGetLSN(page) > GetRedoRecPtr();

	if (sequence->last > PG_INT64_MAX - LOG_AHEAD - count)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the store has run out of positions"),
			errhint(
				"If setval() has moved the sequence, set it back to 1. It then moves on to the last position in use."));

	START_CRIT_SECTION();
	MarkBufferDirty(sequence->buffer);
	state->is_called = true;
	if (covered)
		state->log_cnt -= count;
	else if (RelationNeedsWAL(sequence->rel))
	{
		xl_seq_rec record = {syncsub_relation_locator(sequence->rel)};
		XLogRecPtr lsn;

		state->last_value = sequence->last + count + LOG_AHEAD;
		state->log_cnt = 0;
		XLogBeginInsert();
		XLogRegisterBuffer(0, sequence->buffer, REGBUF_WILL_INIT);
		XLogRegisterData((char *) &record, sizeof(record));
		XLogRegisterData((char *) sequence->tuple.t_data,
						 (int) sequence->tuple.t_len);
		lsn = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
		PageSetLSN(page, lsn);
		state->log_cnt = LOG_AHEAD;
		logged[sequence->which] = true;
	}
	state->last_value = sequence->last += count;
	END_CRIT_SECTION();
}

/*
 * Returns the timelines, newest first.  Once recovery is over they do not
 * change.
 */
static List *
timeline_history(void)
{
	static List *history = NIL;

	if (history == NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		history = readTimeLineHistory(GetWALInsertionTimeLine());
		MemoryContextSwitchTo(caller);
	}
	return history;
}

/* Returns by how much the timeline has risen since the page was last logged. */
static int64
timelines_behind(const Sequence *sequence, List *history)
{
	const TimeLineHistoryEntry *current = linitial(history);
	XLogRecPtr end;

	if (XLogRecPtrIsInvalid(current->begin))
		return 0;
	end = BufferGetLSNAtomic(sequence->buffer);
	if (XLogRecPtrIsInvalid(end) || end > current->begin)
		return 0;
	return current->tli - tliOfPointInHistory(end - 1, history);
}

/*
 * Opens one of the sequences.  For positions, it first makes any jump that is
 * due.
 */
static void
open_current(Sequence *sequence, SyncsubRel which, bool for_update)
{
	List *history = which == SYNCSUB_POSITIONS && !RecoveryInProgress() ?
						timeline_history() :
						NIL;
	int64 block;

	open_sequence(sequence, which, for_update);
	if (likely(history == NIL || timelines_behind(sequence, history) == 0))
		return;
	if (!for_update)
	{
		close_sequence(sequence);
		open_current(sequence, which, true);
		return;
	}
	block = (sequence->last >> BLOCK_BITS) +
			BLOCKS_PER_TIMELINE * timelines_behind(sequence, history);
	advance_sequence(sequence, block > PG_INT64_MAX >> BLOCK_BITS ?
								   PG_INT64_MAX :
								   (block << BLOCK_BITS) - sequence->last);
}

/* Returns the highest position that an event has, committed or not, or 0. */
static int64
highest_stored(void)
{
	int64 highest = 0;
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_EVENTS_BY_POSITION, AccessShareLock,
					   NULL);
	syncsub_scan_seek(&scan, NULL, 0);
	if (syncsub_scan_next(&scan, BackwardScanDirection))
		highest = syncsub_scan_int(&scan, EVENT_POSITION);
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
	return highest;
}

/* Returns the highest position that an event or a checkpoint has. */
static int64
highest_in_use(void)
{
	int column = syncsub_column_number(SYNCSUB_PROGRESS, "checkpoint");
	int64 highest = highest_stored();
	SyncsubScan scan;

	syncsub_scan_begin(&scan, SYNCSUB_PROGRESS_BY_SUBSCRIPTION, AccessShareLock,
					   NULL);
	syncsub_scan_seek(&scan, NULL, 0);
	while (syncsub_scan_next(&scan, ForwardScanDirection))
		highest = Max(highest, syncsub_scan_int(&scan, column));
	syncsub_scan_end_and_unlock(&scan, AccessShareLock);
	return highest;
}

/*
 * Opens the sequence of positions, and moves it on again if setval() or RESTART
 * has set it back.  That shows in log_cnt, also after a nextval().
 */
static void
open_positions(Sequence *sequence, bool for_update)
{
	static XLogRecPtr checked_lsn = InvalidXLogRecPtr;
	static int64 checked_last = -1;
	int64 highest;
	XLogRecPtr lsn;

	open_current(sequence, SYNCSUB_POSITIONS, for_update);
	if (likely(sequence->state->log_cnt > FOREIGN_LOG_COUNT) ||
		RecoveryInProgress())
		return;
	lsn = BufferGetLSNAtomic(sequence->buffer);
	if (lsn == checked_lsn && sequence->last == checked_last)
		return;

	close_sequence(sequence);
	highest = highest_in_use();
	if (highest > sequence->last)
		syncsub_sequence_reach(SYNCSUB_POSITIONS, highest);
	checked_lsn = lsn;
	checked_last = sequence->last;
	open_current(sequence, SYNCSUB_POSITIONS, for_update);
}

static int64
read_last(bool for_update)
{
	Sequence sequence;

	open_positions(&sequence, for_update);
	close_sequence(&sequence);
	return sequence.last;
}

int64
syncsub_position_last(void)
{
	return read_last(false);
}

int64
syncsub_position_last_to_follow(void)
{
	Sequence sequence;
	bool set_by_others;

	open_positions(&sequence, false);
	set_by_others = sequence.state->log_cnt <= FOREIGN_LOG_COUNT;
	close_sequence(&sequence);
	if (unlikely(set_by_others) &&
		(sequence.last > PG_INT64_MAX / 2 || highest_stored() == 0))
		return Min(sequence.last, highest_in_use());
	return sequence.last;
}

void
syncsub_position_check_after(int64 after)
{
	int64 last = syncsub_position_last();

	if (after > last)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"after_position %lld is beyond the store's last position, %lld",
				(long long) after, (long long) last),
			errhint(
				"It may come from another store, or from before this one was restored."));
}

int64
syncsub_position_before_draw(void)
{
	return read_last(true);
}

int64
syncsub_position_last_durable(void)
{
	Sequence sequence;
	XLogRecPtr lsn;

	open_positions(&sequence, false);
	lsn = BufferGetLSNAtomic(sequence.buffer);
	close_sequence(&sequence);
	XLogFlush(lsn);
	return sequence.last;
}

/*
 * Waits for the clock to tick, so the next holder of the page reads a later
 * time.
 */
static TimestampTz
unshared_time(void)
{
	TimestampTz now = GetCurrentTimestamp();

	while (GetCurrentTimestamp() == now)
		continue;
	return now;
}

int64
syncsub_position_draw(int count, TimestampTz *unique_time)
{
	Sequence sequence;

	/* With an XID, the commit record flushes the sequence's record too. */
	(void) GetTopTransactionId();

	open_positions(&sequence, true);
	advance_sequence(&sequence, count);
	if (unique_time)
		*unique_time = unshared_time();
	close_sequence(&sequence);
	return sequence.last - count + 1;
}

int64
syncsub_positions_used(int64 up_to)
{
	SyncsubResult used;

	if (up_to >> BLOCK_BITS == 0)
		return up_to;
	used = syncsub_sql("SELECT sum(least(last, $1) - after)::bigint"
					   " FROM @.syncsub_position_ranges WHERE after < $1",
					   param_int(up_to));
	return result_int(used, 0);
}

void
syncsub_sequence_reach(SyncsubRel which, int64 value)
{
	Sequence sequence;

	(void) GetTopTransactionId();
	open_current(&sequence, which, true);
	if (value > sequence.last)
		advance_sequence(&sequence, value - sequence.last);
	close_sequence(&sequence);
}

int64
syncsub_sequence_next(SyncsubRel which, int64 above)
{
	Sequence sequence;

	(void) GetTopTransactionId();
	open_current(&sequence, which, true);
	advance_sequence(&sequence, Max(above - sequence.last, 0) + 1);
	close_sequence(&sequence);
	return sequence.last;
}
