/* relocate.c: the race to copy, and seeing a page through.
 *
 * REL-CLAIM  One thread at a time claims a page, for one step, and goes on moving what is left on
 *            it. The last frees or keeps it. A mutator that finds no room for a copy claims it
 *            too, so nobody ever waits for a thread that is not working on the page.
 * REL-ENTER  Any other thread reads the page only while it counts among the copiers. The
 *            claimant closes the page and waits for those to leave before it overwrites or frees
 *            anything.
 *
 * The program holds no pointer to an object that has no entry yet, so those never change.
 * `claimed` and `copiers` are sequentially consistent; leaving releases a copier's reads to the
 * claimant. */
#include "linked/moving/relocate.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/owner.h"
#include "linked/moving/compact.h"
#include "linked/moving/holes.h"
#include "telemetry/counters.h"
#include "testing/chaos.h"
#include "work/crew.h"

#define CLOSED ((uint32_t)1 << 31)
#define FINISHED ((uint32_t)1 << 30)
#define CHUNK_BYTES (32 * TINGE_KIB)
#define PREFETCH_OBJECTS 8
#define PREFETCH_COPY_BYTES 1024

/* A claim has ended, or the last copier has left a closed page. */
TINGE_OF_CYCLE static tinge_event pages_changed_;
#define pages_changed TINGE_IN_HEAP(pages_changed_)

/* Room that the table cannot name is no room: the heap would have to grow by 16 GiB in one cycle.
 */
static bool refill(tinge_mover *self, size_t bytes)
{
    if (tinge_chunk_refill(&self->chunk, self->to, bytes, tinge_max(bytes, self->chunk_bytes)) &&
        tinge_forward_reaches(self->table, self->chunk.end))
        return true;
    tinge_chunk_release(&self->chunk);
    return false;
}

/* A word of the map that covers nothing outside the chunk has no other writer. */
TINGE_ALWAYS_INLINE void note_start(const tinge_chunk *chunk, tinge_addr copy)
{
    tinge_page *page = chunk->page;
    size_t bit = tinge_map_bit(page, copy), word = bit / 64;

    if (word <= tinge_map_bit(page, chunk->start) / 64 ||
        word >= tinge_map_bit(page, chunk->end) / 64 ||
        !atomic_load_explicit(&page->has_starts, memory_order_relaxed)) {
        tinge_starts_add(page, copy);
        return;
    }
    /* Release as in tinge_starts_add(). */
    __atomic_store_n(&page->starts[word],
                     tinge_map_word(page->starts, word) | (uint64_t)1 << bit % 64,
                     __ATOMIC_RELEASE);
}

/* Returns the object's home, or 0 if there is no room for a copy. */
TINGE_ALWAYS_INLINE tinge_addr copy_object(tinge_mover *self, tinge_addr from,
                                           tinge_forward_rank rank)
{
    tinge_shape shape = tinge_shape_of(from);
    size_t body_bytes = tinge_moved_body_bytes(shape);
    size_t bytes = tinge_page_footprint(self->to.kind, shape, body_bytes);

    if (TINGE_UNLIKELY(self->chunk.end.at - self->chunk.free.at < bytes) && !refill(self, bytes))
        return (tinge_addr){ 0 };

    tinge_addr copy = tinge_page_place(self->to.kind, self->chunk.free, shape);
    /* Publishing waits for the copy's stores, so their lines are asked for well ahead. */
    __builtin_prefetch((char *)tinge_addr_pointer(copy) + PREFETCH_COPY_BYTES, 1);
    __builtin_prefetch(
        (char *)tinge_addr_pointer(copy) + PREFETCH_COPY_BYTES + TINGE_CACHE_LINE_BYTES, 1);
    tinge_mover_write(self, copy, from, shape);
    tinge_object_visit(copy, shape, tinge_mover_settle_slot, self);
    tinge_chaos_point();

    tinge_addr home = tinge_forward_publish(self->table, rank, copy);
    if (home.at == copy.at) {
        self->chunk.free = tinge_page_end_of(self->to.kind, copy, body_bytes);
        self->moved_bytes += bytes;
        self->moved_objects++;
        note_start(&self->chunk, copy);
    }
    return home;
}

TINGE_ALWAYS_INLINE void prefetch_next(const tinge_forwarding *table, tinge_forward_cursor *ahead)
{
    tinge_addr object;

    if (tinge_forward_seek(table, ahead, &object)) {
        __builtin_prefetch(tinge_header_of(object));
        __builtin_prefetch((char *)tinge_header_of(object) + TINGE_CACHE_LINE_BYTES);
        tinge_forward_pass(ahead);
    }
}

/* It is DONE too when there is no more room. */
static tinge_outcome copy_out_some(tinge_mover *self, tinge_step *step)
{
    tinge_forwarding *table = self->table;
    tinge_forward_cursor at = table->progress.at;
    tinge_forward_cursor ahead = at;
    tinge_addr from;

    for (int i = 0; i < PREFETCH_OBJECTS; i++)
        prefetch_next(table, &ahead);
    while (tinge_forward_seek(table, &at, &from)) {
        size_t before_bytes = self->moved_bytes;

        prefetch_next(table, &ahead);
        if (!tinge_forward_read(table, at.rank).at && !copy_object(self, from, at.rank).at)
            return TINGE_STEP_DONE;
        tinge_forward_pass(&at);
        if (tinge_step_is_over_after(step, self->moved_bytes - before_bytes)) {
            table->progress.at = at;
            return TINGE_STEP_MORE;
        }
    }
    table->progress.is_emptied = true;
    return TINGE_STEP_DONE;
}

static void close_page(tinge_forwarding *table)
{
    atomic_fetch_or(&table->copiers, CLOSED);
    for (uint32_t seen = tinge_event_read(&pages_changed); atomic_load(&table->copiers) != CLOSED;
         seen = tinge_event_read(&pages_changed))
        tinge_event_wait(&pages_changed, seen, TINGE_FOREVER);
}

/* What turns old: the copies if the table says so, and what stays if the page does. */
static size_t promoted_bytes(const tinge_mover *self)
{
    const tinge_forwarding *table = self->table;
    size_t staying_bytes = table->staying_bytes;

    if (tinge_forward_source(table) == tinge_old)
        return 0;
    return (table->promotes ? table->live_bytes - staying_bytes : 0) +
           (self->stay_color == tinge_old->good ? staying_bytes : 0);
}

static void count_page(const tinge_mover *self)
{
    const tinge_evacuation *progress = &self->table->progress;
    tinge_generation_stats *stats =
        &tinge_counts.generations[tinge_forward_source(self->table)->id];

    tinge_count(&tinge_counts.total.in_place_pages, !progress->is_emptied);
    tinge_count(&stats->reclaimed_bytes, progress->garbage_bytes);
    tinge_count(&tinge_counts.total.reclaimed_bytes, progress->garbage_bytes);
    tinge_count(&stats->promoted_bytes, promoted_bytes(self));
}

static tinge_outcome evacuate_some(tinge_mover *self, tinge_step *step)
{
    tinge_forwarding *table = self->table;
    tinge_evacuation *progress = &table->progress;

    if (progress->stage == TINGE_UNTOUCHED)
        *progress = (tinge_evacuation){
            .stage = TINGE_COPYING_OUT,
            .at = tinge_forward_first(table),
            .garbage_bytes = tinge_max(tinge_page_filled_bytes(self->page), table->live_bytes) -
                             table->live_bytes,
            .is_emptied = table->staying_bytes == table->live_bytes,
        };
    if (progress->stage == TINGE_COPYING_OUT) {
        self->chunk = progress->chunk;
        if (!progress->is_emptied && copy_out_some(self, step) == TINGE_STEP_MORE) {
            progress->chunk = self->chunk;
            return TINGE_STEP_MORE;
        }
        tinge_chunk_release(&self->chunk);
        close_page(table);
        if (!table->staying_bytes && progress->is_emptied) {
            tinge_holes_free_page(self->page);
            return TINGE_STEP_DONE;
        }
        tinge_compact_begin(self);
        progress->stage = TINGE_COMPACTING;
    }
    return tinge_compact_some(self, step);
}

bool tinge_relocate_is_finished(const tinge_forwarding *table)
{
    return (atomic_load(&table->copiers) & FINISHED) != 0;
}

/* A finished page stays claimed. */
bool tinge_relocate_page(tinge_agent *agent, tinge_forwarding *table, tinge_step *step)
{
    if (atomic_load(&table->claimed) || atomic_exchange(&table->claimed, true))
        return false;
    TINGE_ASSERT(!tinge_relocate_is_finished(table), "REL-CLAIM: a page is finished once");

    tinge_mover self = tinge_mover_begin(agent, table, CHUNK_BYTES);
    tinge_outcome outcome = evacuate_some(&self, step);

    tinge_mover_end(&self);
    if (outcome == TINGE_STEP_DONE) {
        count_page(&self);
        atomic_fetch_or(&table->copiers, FINISHED);
        tinge_event_signal(tinge_crew_news());
    } else {
        atomic_store(&table->claimed, false);
    }
    tinge_event_signal(&pages_changed);
    return true;
}

/* Returns 0 if the page is closed, or there is no room for a copy. */
static tinge_addr race_to_copy(tinge_agent *agent, tinge_forwarding *table, tinge_addr from,
                               tinge_forward_rank rank)
{
    tinge_addr to = { 0 };

    if (!(atomic_fetch_add(&table->copiers, 1) & CLOSED)) {
        tinge_mover self = tinge_mover_begin(agent, table, 0);

        to = copy_object(&self, from, rank);
        tinge_chunk_release(&self.chunk);
        tinge_mover_end(&self);
    }
    if (atomic_fetch_sub(&table->copiers, 1) == CLOSED + 1)
        tinge_event_signal(&pages_changed);
    return to;
}

tinge_addr tinge_relocate_unmoved(tinge_agent *agent, tinge_forwarding *table, tinge_addr from,
                                  tinge_forward_rank rank)
{
    tinge_addr to = race_to_copy(agent, table, from, rank);

    if (to.at || (to = tinge_forward_read(table, rank)).at)
        return to;

    uint64_t start_ns = tinge_now_ns();
    for (uint32_t seen = tinge_event_read(&pages_changed); !tinge_forward_read(table, rank).at;
         seen = tinge_event_read(&pages_changed)) {
        tinge_step step = tinge_step_from_now(TINGE_BY_WAITER);

        if (!tinge_relocate_page(agent, table, &step))
            tinge_event_wait(&pages_changed, seen, TINGE_FOREVER);
    }
    tinge_crew_announce();
    if (agent->is_mutator) {
        uint64_t end_ns = tinge_now_ns();

        tinge_count_delay(TINGE_DELAY_STALL, start_ns, end_ns);
        tinge_log("a barrier stalled for %.2f ms, with no room for a copy and %zu MiB in use",
                  (double)(end_ns - start_ns) / (double)TINGE_MS,
                  tinge_granules_used_bytes() / TINGE_MIB);
    }
    return tinge_forward_read(table, rank);
}
