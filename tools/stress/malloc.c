/* malloc.c: tinge-stress-malloc, which `tinge stress malloc` runs under the preloaded library.
 *
 * Threads keep short chains of blocks, which they extend, resize, free, leak, swap and pass to one
 * another. A link may point anywhere into its block. The model holds sizes and patterns but no
 * address, so it keeps nothing alive. Far more is leaked than the heap's limit allows. */
#include "rng.h"
#include "run.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#define CHAIN_BLOCKS 4
#define BYTES_PER_CHAIN 400
#define SPECIAL_CHAINS 8
#define MAILBOXES 64
#define BATCH_STEPS 2000

/* A block's first word is the link to the one below it; the others follow from its pattern. */
typedef struct block_model {
    uint32_t words;
    uint32_t link_offset; /* where the link to this block points */
    uint32_t pattern;
} block_model;

typedef struct chain_model {
    uint32_t height;
    block_model blocks[CHAIN_BLOCKS];
} chain_model;

typedef struct chain {
    char **top;
    chain_model *model;
} chain;

typedef struct worker {
    pthread_t thread;
    rng random;
    size_t chain_count;
    char **in_heap, **in_mapping, **on_stack;
    chain_model *models;
    ptrdiff_t live_bytes, budget_bytes;
    size_t leaked_bytes;
} worker;

static _Thread_local char *in_thread_storage[SPECIAL_CHAINS];

static struct mailbox {
    pthread_mutex_t lock;
    char *top;
    chain_model model;
} mailboxes[MAILBOXES];

static bool may_leak;

/* The top bit keeps it from looking like an address. */
static uint64_t pattern_word(const block_model *block, size_t index)
{
    return (block->pattern + index) * 0x9e3779b97f4a7c15U | (uint64_t)1 << 63;
}

static void fill_block(uint64_t *word, const block_model *block, size_t from)
{
    for (size_t i = from; i < block->words; i++)
        word[i] = pattern_word(block, i);
}

static uint64_t *check_block(char *link, const block_model *block)
{
    EXPECT(link, "a link to a block of %u words has become null", block->words);
    uint64_t *word = (uint64_t *)(link - block->link_offset);
    for (size_t i = 1; i < block->words; i++) {
        EXPECT(word[i] == pattern_word(block, i),
               "word %zu of the block of %u words at %p holds %#" PRIx64 " instead of %#" PRIx64, i,
               block->words, (void *)word, word[i], pattern_word(block, i));
    }
    return word;
}

static void check_chain(chain held)
{
    char *link = *held.top;
    for (size_t level = held.model->height; level > 0; level--)
        link = (char *)*check_block(link, &held.model->blocks[level - 1]);
    EXPECT(!link, "a chain ends in %p instead of null", (void *)link);
}

static ptrdiff_t chain_bytes(const chain_model *model)
{
    ptrdiff_t bytes = 0;
    for (size_t level = 0; level < model->height; level++)
        bytes += (ptrdiff_t)model->blocks[level].words * 8;
    return bytes;
}

/* The first chains start from each other kind of root. */
static chain chain_at(worker *self, size_t index)
{
    char **const special[] = { self->on_stack, in_thread_storage, self->in_mapping };
    size_t kind = index / SPECIAL_CHAINS;
    char **top =
        kind < COUNT_OF(special) ? &special[kind][index % SPECIAL_CHAINS] : &self->in_heap[index];
    return (chain){ top, &self->models[index] };
}

static uint32_t pick_words(worker *self)
{
    size_t most = 16;
    if (rng_one_in(&self->random, 16))
        most = rng_one_in(&self->random, 64) ? 8192 : 256;
    if (rng_one_in(&self->random, 50000) && self->budget_bytes / 32 > 8192)
        most = (size_t)(self->budget_bytes < (ptrdiff_t)(32 * MIB) ? self->budget_bytes / 32
                                                                   : (ptrdiff_t)MIB);
    return (uint32_t)rng_between(&self->random, 1, most);
}

static void *must_be_block(void *memory, size_t bytes, size_t alignment)
{
    EXPECT(memory, "no block of %zu bytes (%s), with about %zu KiB live in a heap of %zu KiB",
           bytes, strerror(errno), this_run->plan.live_bytes / KIB,
           this_run->plan.max_heap_bytes / KIB);
    EXPECT((uintptr_t)memory % alignment == 0, "%p is not aligned to %zu", memory, alignment);
    EXPECT(malloc_usable_size(memory) >= bytes, "a block of %zu bytes has %zu usable", bytes,
           malloc_usable_size(memory));
    return memory;
}

static uint64_t *allocate(worker *self, size_t words)
{
    size_t bytes = words * 8;
    size_t natural = bytes < 16 ? 8 : 16;
    size_t choice = rng_below(&self->random, 64);
    if (choice == 0) {
        size_t alignment = (size_t)16 << rng_below(&self->random, 7);
        return must_be_block(memalign(alignment, bytes), bytes, alignment);
    }
    if (choice > 16)
        return must_be_block(malloc(bytes), bytes, natural);

    uint64_t *word = must_be_block(calloc(words, 8), bytes, natural);
    for (size_t i = 0; i < words; i++)
        EXPECT(word[i] == 0, "word %zu of the block at %p from calloc is not zero", i,
               (void *)word);
    return word;
}

static void link_top(worker *self, chain held, uint64_t *word)
{
    block_model *block = &held.model->blocks[held.model->height - 1];
    bool inside = rng_one_in(&self->random, 4);
    block->link_offset = inside ? (uint32_t)rng_below(&self->random, block->words * 8UL) : 0;
    *held.top = (char *)word + block->link_offset;
}

static void push(worker *self, chain held)
{
    block_model *block = &held.model->blocks[held.model->height++];
    *block =
        (block_model){ .words = pick_words(self), .pattern = (uint32_t)rng_next(&self->random) };
    uint64_t *word = allocate(self, block->words);
    word[0] = (uintptr_t)*held.top;
    fill_block(word, block, 1);
    link_top(self, held, word);
    self->live_bytes += (ptrdiff_t)block->words * 8;
}

static void pop(worker *self, chain held)
{
    const block_model *block = &held.model->blocks[--held.model->height];
    uint64_t *word = check_block(*held.top, block);
    *held.top = (char *)word[0];
    self->live_bytes -= (ptrdiff_t)block->words * 8;
    if (may_leak && rng_one_in(&self->random, 2))
        self->leaked_bytes += block->words * 8UL;
    else
        free(word);
}

static void resize(worker *self, chain held)
{
    block_model *block = &held.model->blocks[held.model->height - 1];
    uint64_t *word = check_block(*held.top, block);
    size_t old_words = block->words;
    block->words = pick_words(self);

    *held.top = NULL;
    word = must_be_block(realloc(word, block->words * 8UL), block->words * 8UL, 8);
    fill_block(word, block, old_words);
    link_top(self, held, word);
    check_block(*held.top, block);
    self->live_bytes += ((ptrdiff_t)block->words - (ptrdiff_t)old_words) * 8;
}

/* Moves the only pointer to each of two chains, behind the marker's back. */
static void swap(chain a, chain b)
{
    char *top = *a.top;
    chain_model model = *a.model;
    *a.top = *b.top;
    *a.model = *b.model;
    *b.top = top;
    *b.model = model;
}

static void trade(worker *self, chain held)
{
    struct mailbox *box = &mailboxes[rng_below(&self->random, MAILBOXES)];
    self->live_bytes -= chain_bytes(held.model);
    pthread_mutex_lock(&box->lock);
    swap(held, (chain){ &box->top, &box->model });
    pthread_mutex_unlock(&box->lock);
    self->live_bytes += chain_bytes(held.model);
}

static void step(worker *self)
{
    size_t choices = rng_one_in(&self->random, 64) ? 3UL * SPECIAL_CHAINS : self->chain_count;
    chain held = chain_at(self, rng_below(&self->random, choices));
    size_t choice = rng_below(&self->random, 16);

    if (choice == 0)
        trade(self, held);
    else if (choice == 1)
        check_chain(held);
    else if (choice < 4)
        swap(held, chain_at(self, rng_below(&self->random, self->chain_count)));
    else if (choice == 4 && held.model->height)
        resize(self, held);
    else if (self->live_bytes < self->budget_bytes && held.model->height < CHAIN_BLOCKS)
        push(self, held);
    else if (held.model->height)
        pop(self, held);
}

static void *must_map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(memory != MAP_FAILED, "no memory for the model: %s", strerror(errno));
    return memory;
}

/* The program cannot ask the library, but leaking a heap's worth takes at least one cycle. */
static uint64_t cycles_implied(const worker *self)
{
    const plan *run = &this_run->plan;
    return may_leak ? self->leaked_bytes * run->threads / run->max_heap_bytes : UINT64_MAX;
}

static void *work(void *argument)
{
    worker *self = argument;
    char *on_stack[SPECIAL_CHAINS] = { NULL };
    self->on_stack = on_stack;
    self->in_mapping = must_map(SPECIAL_CHAINS * sizeof(char *));
    self->in_heap = must_calloc(self->chain_count, sizeof(char *));
    self->models = must_map(self->chain_count * sizeof(chain_model));

    do {
        for (unsigned i = 0; i < BATCH_STEPS; i++)
            step(self);
        run_count_operations(BATCH_STEPS);
        run_note_cycles(cycles_implied(self));
    } while (!run_time_is_up());

    for (size_t i = 0; i < self->chain_count; i++) {
        check_chain(chain_at(self, i));
        run_count_checked(self->models[i].height);
    }
    self->on_stack = NULL;
    return NULL;
}

static bool leaks_are_reclaimed(void)
{
    const char *policy = getenv("TINGE_RECLAIM");
    return !policy || (strcasecmp(policy, "freed") != 0 && strcasecmp(policy, "both") != 0);
}

int main(int argc, char **argv)
{
    int outcome_file = argc == 2 ? (int)strtol(argv[1], NULL, 10) : -1;
    outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, outcome_file, 0);
    if (shared == MAP_FAILED) {
        (void)fputs("tinge-stress-malloc is started by `tinge stress malloc`\n", stderr);
        return EXIT_NOT_RUN;
    }
    run_begin(shared);
    may_leak = leaks_are_reclaimed();
    for (size_t i = 0; i < MAILBOXES; i++)
        pthread_mutex_init(&mailboxes[i].lock, NULL);

    /* The rest of the live data is the chains' tops, and what rounding adds to each block. */
    const plan *wanted = &shared->plan;
    size_t budget_bytes = wanted->live_bytes / wanted->threads / 5 * 4;
    worker *workers = must_calloc(wanted->threads, sizeof *workers);
    for (unsigned i = 0; i < wanted->threads; i++) {
        workers[i].random = rng_stream(wanted->seed, i);
        workers[i].chain_count = 4UL * SPECIAL_CHAINS + budget_bytes / BYTES_PER_CHAIN;
        workers[i].budget_bytes = (ptrdiff_t)budget_bytes;
        workers[i].thread = must_start_thread(work, &workers[i]);
    }
    for (unsigned i = 0; i < wanted->threads; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < MAILBOXES; i++)
        check_chain((chain){ &mailboxes[i].top, &mailboxes[i].model });
    free(workers);
    return 0;
}
