/* keeper.c: every atomic here is sequentially consistent, and none is on a fast path. */
#include "unaided/keeper.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/log.h"
#include "blocks/blocks.h"
#include "memory/granules.h"
#include "os/memory.h"
#include "os/thread.h"
#include "unaided/own_stack.h"
#include "unaided/runner.h"
#include "unaided/suspend.h"
#include "work/mark_space.h"

#include <stdlib.h>

#define TICK_NS TINGE_SECOND
#define QUIET_BYTES_A_TICK TINGE_MIB

static struct keeper {
    const tinge_keeper_duties *duties;
    _Atomic tinge_keeper_state state;
    bool was_refused; /* this and `duties` belong to the thread that has made it COMING */
    _Atomic uint64_t starting_since_ns;
    _Atomic bool has_cycle, must_end_process;
    _Atomic uint64_t allocated_bytes;
    tinge_event called;
} keeper;

typedef struct routine {
    uint64_t next_tick_ns;
    uint64_t allocated_bytes;
    unsigned quiet_cycles;
    bool has_trimmed;
} routine;

void tinge_keeper_note_allocation(uint64_t allocated_bytes)
{
    keeper.allocated_bytes = allocated_bytes;
}

/* Notices a program that has gone quiet, and gives memory back. */
static void tick(routine *habit)
{
    uint64_t allocated_bytes = keeper.allocated_bytes;

    if (allocated_bytes > habit->allocated_bytes + QUIET_BYTES_A_TICK)
        *habit = (routine){ .quiet_cycles = 0 };
    else if (!habit->quiet_cycles)
        habit->quiet_cycles = 1;
    habit->allocated_bytes = allocated_bytes;
    habit->next_tick_ns = tinge_now_ns() + TICK_NS;

    if (habit->quiet_cycles && !habit->has_trimmed) {
        tinge_blocks_trim();
        tinge_mark_space_trim();
        habit->has_trimmed = true;
    }
    tinge_granules_uncommit(0, TINGE_UNCOMMIT_AFTER_NS);
    if (keeper.duties->begin_if_worthwhile(habit->quiet_cycles))
        habit->quiet_cycles += habit->quiet_cycles != 0;
}

static void keeper_main(void *unused)
{
    routine habit = { .next_tick_ns = tinge_now_ns() + TICK_NS };

    (void)unused;
    tinge_suspend_exempt((uintptr_t)__builtin_frame_address(0));
    keeper.state = TINGE_KEEPER_PRESENT;
    tinge_runner_start(keeper.duties->before_workers);
    keeper.starting_since_ns = 0;

    for (;;) {
        uint32_t seen = tinge_event_read(&keeper.called);
        uint64_t now_ns = tinge_now_ns();

        if (keeper.must_end_process)
            exit(0);
        if (now_ns >= habit.next_tick_ns) {
            tick(&habit);
        } else if (atomic_exchange(&keeper.has_cycle, false)) {
            keeper.duties->perform();
            habit.has_trimmed = false;
        } else {
            tinge_event_wait(&keeper.called, seen, habit.next_tick_ns - now_ns);
        }
    }
}

static void start_keeper(void *unused)
{
    keeper.starting_since_ns = tinge_now_ns();
    if (tinge_thread_spawn("tinge-keeper", keeper_main, unused)) {
        keeper.state = TINGE_KEEPER_PRESENT;
        return;
    }
    keeper.starting_since_ns = 0;
    if (!keeper.was_refused)
        tinge_log("no thread can be started, so the program's own will collect");
    keeper.was_refused = true;
    keeper.state = TINGE_KEEPER_ABSENT;
}

tinge_keeper_state tinge_keeper_summon(const tinge_keeper_duties *duties)
{
    tinge_keeper_state found = TINGE_KEEPER_ABSENT;

    if (!atomic_compare_exchange_strong(&keeper.state, &found, TINGE_KEEPER_COMING))
        return found;
    keeper.duties = duties;
    tinge_on_spare_stack(start_keeper, NULL);
    return tinge_keeper_exists() ? TINGE_KEEPER_PRESENT : TINGE_KEEPER_ABSENT;
}

void tinge_keeper_hand_over(void)
{
    keeper.has_cycle = true;
    tinge_event_signal(&keeper.called);
}

bool tinge_keeper_exists(void)
{
    return keeper.state == TINGE_KEEPER_PRESENT;
}

bool tinge_keeper_is_coming(void)
{
    return keeper.state == TINGE_KEEPER_COMING || keeper.starting_since_ns;
}

uint64_t tinge_keeper_starting_ns(void)
{
    uint64_t since_ns = keeper.starting_since_ns;

    return since_ns ? tinge_max(tinge_now_ns() - since_ns, 1) : 0;
}

void tinge_keeper_end_process(void)
{
    keeper.must_end_process = true;
    tinge_event_signal(&keeper.called);
}

void tinge_keeper_after_fork(void)
{
    keeper = (struct keeper){ 0 };
}
