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

uint64_t tinge_quarantine_admit(tinge_span *span, size_t word, uint64_t dead)
{
    if (TINGE_LIKELY(!quarantine.ring))
        return dead;

    tinge_lock_acquire(&quarantine.lock);
    for (; dead && quarantine.count < CAPACITY; dead &= dead - 1) {
        tinge_block_id block = { span, word * 64 + (size_t)__builtin_ctzll(dead) };

        quarantine.ring[(quarantine.oldest + quarantine.count++) % CAPACITY] = block;
        quarantine.bytes += own_bytes(block);
        tinge_guards_spoil((tinge_addr){ tinge_block_start(block) }, own_bytes(block),
                           (tinge_view_set){ .neutral = true });
    }
    tinge_lock_release(&quarantine.lock);
    return dead;
}

void tinge_quarantine_release(bool all)
{
    size_t most_bytes =
        tinge_min(tinge_config.max_heap_bytes / LIMIT_PER_KEPT_BYTE, MOST_KEPT_BYTES);

    while (quarantine.count > (all ? 0 : quarantine.bytes > most_bytes ? 1 : MOST_KEPT)) {
        tinge_block_id block = quarantine.ring[quarantine.oldest++ % CAPACITY];
        tinge_addr start = { tinge_block_start(block) };

        quarantine.count--;
        quarantine.bytes -= own_bytes(block);
        tinge_guards_open(start, own_bytes(block));
        tinge_arena_give(
            &(tinge_spare_block){ tinge_addr_pointer(start), &block.span->states[block.index] }, 1);
    }
}
