#include "memory/ledger.h"

#include "os/memory.h"

#include <string.h>

#define WORD_BITS 64

static void include(tinge_granule_set *set, size_t granule, bool member)
{
    uint64_t bit = UINT64_C(1) << granule % WORD_BITS;
    uint64_t *word = &set->words[granule / WORD_BITS];

    if (member == ((*word & bit) != 0))
        return;
    *word ^= bit;
    if (member) {
        set->count++;
        set->floor = tinge_min(set->floor, granule);
    } else {
        set->count--;
    }
}

/* The first granule from `from` that is a member, or that is not; `end` if none is before that. */
static size_t seek(const tinge_granule_set *set, size_t from, size_t end, bool member)
{
    while (from < end) {
        uint64_t word = set->words[from / WORD_BITS];
        uint64_t ahead = (member ? word : ~word) >> from % WORD_BITS;

        if (ahead)
            return tinge_min(from + (size_t)__builtin_ctzll(ahead), end);
        from = tinge_round_up(from + 1, WORD_BITS);
    }
    return end;
}

/* Bits past the last granule are set too; searches stop short of them. */
static tinge_granule_set full_set(uint64_t *words, size_t word_count, size_t granules)
{
    memset(words, 0xff, word_count * sizeof *words);
    return (tinge_granule_set){ words, 0, granules };
}

bool tinge_ledger_init(tinge_ledger *ledger, size_t granules, unsigned nodes)
{
    size_t set_words = tinge_round_up(granules, WORD_BITS) / WORD_BITS;
    size_t all_words = (2 + (size_t)nodes) * set_words;
    uint64_t *words =
        tinge_meta_map(all_words * sizeof *words + granules * sizeof(tinge_ledger_entry));
    if (!words)
        return false;

    *ledger = (tinge_ledger){
        .entries = (tinge_ledger_entry *)(words + all_words),
        .granules = granules,
        .in_state[TINGE_LEDGER_VACANT] = granules,
        .free = full_set(words, set_words, granules),
        .vacant = full_set(words + set_words, set_words, granules),
    };
    for (size_t node = 0; node < nodes; node++)
        ledger->cached[node].words = words + (2 + node) * set_words;
    return true;
}

void tinge_ledger_set(tinge_ledger *ledger, size_t granule, tinge_ledger_state state)
{
    tinge_ledger_entry *entry = &ledger->entries[granule];
    bool vacant = state == TINGE_LEDGER_VACANT, cached = state == TINGE_LEDGER_CACHED;

    ledger->in_state[entry->state]--;
    ledger->in_state[state]++;
    entry->state = (uint8_t)state;
    include(&ledger->free, granule, vacant || cached);
    include(&ledger->vacant, granule, vacant);
    include(&ledger->cached[entry->node], granule, cached);
}

size_t tinge_ledger_find(const tinge_ledger *ledger, tinge_granule_set *set, size_t count)
{
    if (set->count < count)
        return TINGE_NO_GRANULE;

    size_t start = set->floor = seek(set, set->floor, ledger->granules, true);
    while (start + count <= ledger->granules) {
        size_t gap = seek(set, start + 1, start + count, false);

        if (gap == start + count)
            return start;
        start = seek(set, gap, ledger->granules, true);
    }
    return TINGE_NO_GRANULE;
}
