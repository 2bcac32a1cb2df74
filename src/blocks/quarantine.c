#include "blocks/quarantine.h"

#include "base/owner.h"
#include "blocks/arena.h"
#include "memory/granule_guards.h"
#include "os/memory.h"
#include "settings/settings.h"

/* What is kept from one sweep to the next. Each block may cost two mappings. */
#define MOST_KEPT 4096
#define MOST_KEPT_BYTES (64 * TINGE_MIB)
#define LIMIT_PER_KEPT_BYTE 8

#define CAPACITY ((size_t)4 * MOST_KEPT)

TINGE_OF_HEAP static struct {
    tinge_block_id *ring;
    tinge_lock lock; /* guards the rest during a sweep, whose end orders it after that */
    size_t oldest, count, bytes;
} quarantine_;
#define quarantine TINGE_IN_HEAP(quarantine_)

bool tinge_quarantine_init(void)
{
    quarantine.ring = tinge_meta_map(CAPACITY * sizeof(tinge_block_id));
    return quarantine.ring != NULL;
}

/* A large block's last kernel page is its own too. */
static size_t own_bytes(tinge_block_id block)
{
    return block.span->size_class == TINGE_LARGE_CLASS ? block.span->bytes
                                                       : block.span->block_bytes;
}

static tinge_block_id *entry_at(size_t position)
{
    return &quarantine.ring[(quarantine.oldest + position) % CAPACITY];
}

/* Neighbours share a system call, here and as they are released. */
uint64_t tinge_quarantine_admit(tinge_span *span, size_t word, uint64_t dead)
{
    if (TINGE_LIKELY(!quarantine.ring))
        return dead;

    tinge_lock_acquire(&quarantine.lock);
    for (size_t run_bytes = 0; dead && (run_bytes || quarantine.count + 64 <= CAPACITY);
         dead &= dead - 1) {
        tinge_block_id block = { span, word * 64 + (size_t)__builtin_ctzll(dead) };

        *entry_at(quarantine.count++) = block;
        quarantine.bytes += own_bytes(block);
        run_bytes += own_bytes(block);
        if (dead & (dead & -dead) << 1)
            continue;
        tinge_guards_spoil((tinge_addr){ tinge_block_start(block) + own_bytes(block) - run_bytes },
                           run_bytes, (tinge_view_set){ .neutral = true });
        run_bytes = 0;
    }
    tinge_lock_release(&quarantine.lock);
    return dead;
}

/* The newest block is kept, however large. */
static bool is_over_bounds(bool all)
{
    size_t most_bytes =
        tinge_min(tinge_config.max_heap_bytes / LIMIT_PER_KEPT_BYTE, MOST_KEPT_BYTES);

    return quarantine.count > (all ? 0 : quarantine.bytes > most_bytes ? 1 : MOST_KEPT);
}

void tinge_quarantine_release(bool all)
{
    while (is_over_bounds(all)) {
        tinge_block_id first = *entry_at(0), next = first;
        tinge_spare_block run[64];
        size_t count = 0;

        do {
            run[count++] = (tinge_spare_block){ (void *)tinge_block_start(next),
                                                &next.span->states[next.index] };
            quarantine.oldest++;
            quarantine.count--;
            quarantine.bytes -= own_bytes(first);
            next = *entry_at(0);
        } while (count < 64 && is_over_bounds(all) && next.span == first.span &&
                 next.index == first.index + count);
        tinge_guards_open((tinge_addr){ tinge_block_start(first) }, count * own_bytes(first));
        tinge_arena_give(run, count);
    }
}
