#include "blocks/records.h"

#include "base/check.h"
#include "base/futex.h"
#include "base/owner.h"
#include "os/memory.h"

#include <string.h>

#define UNIT_BYTES ((size_t)128)
#define SLAB_BYTES (64 * TINGE_KIB)
#define FIRST_REGION_BYTES (2 * TINGE_MIB)
#define LARGEST_REGION_BYTES (256 * TINGE_MIB)

/* Empty slabs that stay resident, so that one span coming and going makes no system call. */
#define WARM_SLABS 16

/* The first unit of an aligned slab of equal records. */
typedef struct slab {
    struct slab *next;
    struct slab **link; /* NULL while it is full */
    void *returned;     /* each holds the next */
    size_t record_bytes;
    size_t carved_bytes;
    size_t records_out;
} slab;

/* An empty slab whose memory has gone back, and which lists others, so that they stay untouched. */
typedef struct cold_list {
    struct cold_list *older;
    size_t count;
    void *slabs[500];
} cold_list;

TINGE_OF_HEAP static struct {
    tinge_lock lock; /* guards the rest */
    slab *with_room[TINGE_MAX_RECORD_BYTES / UNIT_BYTES + 1];
    slab *warm[WARM_SLABS];
    size_t warm_count;
    cold_list *cold;
    uintptr_t fresh, fresh_end;
    size_t mapped_bytes;
} records_;
#define records TINGE_IN_HEAP(records_)

static bool map_region(void)
{
    size_t bytes =
        tinge_min(tinge_max(records.mapped_bytes, FIRST_REGION_BYTES), LARGEST_REGION_BYTES);

    for (; bytes >= 2 * SLAB_BYTES; bytes /= 2) {
        uintptr_t start = (uintptr_t)tinge_meta_map(bytes);
        if (start) {
            records.fresh = tinge_round_up(start, SLAB_BYTES);
            records.fresh_end = (start + bytes) & ~(SLAB_BYTES - 1);
            records.mapped_bytes += bytes;
            return true;
        }
    }
    return false;
}

static slab *take_empty_slab(void)
{
    cold_list *cold = records.cold;

    if (records.warm_count)
        return records.warm[--records.warm_count];
    if (cold && cold->count)
        return cold->slabs[--cold->count];
    if (cold) {
        records.cold = cold->older;
        return (slab *)cold;
    }
    if (records.fresh == records.fresh_end && !map_region())
        return NULL;
    records.fresh += SLAB_BYTES;
    return (slab *)(records.fresh - SLAB_BYTES);
}

static void give_empty_slab(slab *empty)
{
    cold_list *cold = records.cold;

    if (records.warm_count < WARM_SLABS) {
        records.warm[records.warm_count++] = empty;
        return;
    }
    tinge_meta_release(empty, SLAB_BYTES);
    if (cold && cold->count < sizeof cold->slabs / sizeof *cold->slabs) {
        cold->slabs[cold->count++] = empty;
    } else {
        records.cold = (cold_list *)empty;
        records.cold->older = cold;
    }
}

static void enlist(slab *added)
{
    added->link = &records.with_room[added->record_bytes / UNIT_BYTES];
    added->next = *added->link;
    if (added->next)
        added->next->link = &added->next;
    *added->link = added;
}

static void unlist(slab *removed)
{
    *removed->link = removed->next;
    if (removed->next)
        removed->next->link = removed->link;
    removed->link = NULL;
}

static void *carve(slab *from)
{
    void *record = from->returned;

    if (record) {
        from->returned = *(void **)record;
    } else {
        record = (char *)from + from->carved_bytes;
        from->carved_bytes += from->record_bytes;
    }
    from->records_out++;
    if (!from->returned && from->carved_bytes + from->record_bytes > SLAB_BYTES)
        unlist(from);
    return record;
}

void *tinge_record_take(size_t bytes)
{
    TINGE_ASSERT(bytes <= TINGE_MAX_RECORD_BYTES, "a record fits the largest slab");
    bytes = tinge_round_up(bytes, UNIT_BYTES);

    tinge_lock_acquire(&records.lock);
    slab *from = records.with_room[bytes / UNIT_BYTES];
    if (!from) {
        from = take_empty_slab();
        if (from) {
            *from = (slab){ .record_bytes = bytes, .carved_bytes = UNIT_BYTES };
            enlist(from);
        }
    }
    void *record = from ? carve(from) : NULL;
    tinge_lock_release(&records.lock);

    return record ? memset(record, 0, bytes) : NULL;
}

void tinge_record_give(void *record)
{
    slab *to = (slab *)((uintptr_t)record & ~(SLAB_BYTES - 1));

    tinge_lock_acquire(&records.lock);
    *(void **)record = to->returned;
    to->returned = record;
    if (!to->link)
        enlist(to);
    if (--to->records_out == 0) {
        unlist(to);
        give_empty_slab(to);
    }
    tinge_lock_release(&records.lock);
}
