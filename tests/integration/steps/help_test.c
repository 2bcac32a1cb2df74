/* help_test.c: who is made to help, and how that is reported. Atomics are sequentially consistent.
 */
#include "fixture.h"

#include <semaphore.h>

#define LENGTH 100000

TestSuite(help, .timeout = 120);

static _Thread_local struct {
    uint64_t count, total_ns, max_ns, last_end_ns;
    bool overlapped;
} helps;

static void note_help(tinge_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    if (kind != TINGE_DELAY_HELP)
        return;
    helps.count++;
    helps.total_ns += duration_ns;
    helps.max_ns = tinge_max(helps.max_ns, duration_ns);
    helps.overlapped |= start_ns < helps.last_end_ns;
    helps.last_end_ns = start_ns + duration_ns;
}

Test(help, the_listener_hears_of_each_one_that_is_counted)
{
    tinge_thread *t = start_automatic(TINGE_OFF);

    helps.last_end_ns = tinge_now_ns();
    tinge_on_delay(note_help);

    cell *list = new_list(t, LENGTH);
    TINGE_FRAME(t, list);
    litter(t, 48 * MIB);

    tinge_stats stats = stats_now();
    cr_assert_gt(stats.cycles, 0);
    cr_assert_gt(stats.helps, stats.cycles, "the work was not spread out");
    cr_assert_eq(helps.count, stats.helps);
    cr_assert(helps.total_ns == stats.help_total_ns && helps.max_ns == stats.help_max_ns);
    cr_assert(!helps.overlapped && helps.last_end_ns <= tinge_now_ns());
}

Test(help, a_cycle_that_the_program_waits_for_is_none)
{
    tinge_thread *t = start_automatic(TINGE_OFF);
    cell *list = new_list(t, 5000);

    TINGE_FRAME(t, list);
    tinge_collect(t);
    cr_assert(stats_now().cycles > 0 && stats_now().helps == 0);
}

Test(help, is_put_off_while_safepoints_are_disabled)
{
    tinge_thread *t = start_automatic(TINGE_OFF);

    new_cell(t, 0);
    tinge_collect_soon();

    tinge_latch earlier = tinge_safepoints_disable(t);
    litter(t, 2 * MIB);
    tinge_safepoints_restore(t, earlier);
    cr_assert_eq(stats_now().helps, 0);
    litter(t, MIB);
    cr_assert_gt(stats_now().helps, 0);
}

/* They take turns, so that the scheduler has no say in who meets a running cycle. */
enum { HEAVY, LIGHT, READER, PLAYERS };

static struct player {
    size_t bytes; /* allocated in each turn */
    sem_t turn;
    _Atomic uint64_t helps;
    unsigned turns_in_cycles;
} players[PLAYERS] = { [HEAVY] = { .bytes = MIB / 4 }, [LIGHT] = { .bytes = MIB / 32 } };

static _Atomic bool game_is_over;

static void *play(void *argument)
{
    struct player *self = argument;
    tinge_thread *t = tinge_attach();
    cell *list = NULL;

    for (bool goes_on = true; goes_on;) {
        TINGE_FRAME(t, list);
        tinge_blocking_begin(t);
        while (sem_wait(&self->turn) != 0)
            continue;
        tinge_blocking_end(t);

        if (!list)
            list = new_list(t, 100);
        litter(t, self->bytes);
        tinge_poll(t);
        if (!list_is_whole(t, list, 100))
            abort();
        self->turns_in_cycles += tinge_cycles[TINGE_YOUNG].phase || tinge_cycles[TINGE_OLD].phase;
        self->helps = helps.count;
        if (players[HEAVY].helps + players[LIGHT].helps >= 300 ||
            stats_now().allocated_bytes > 1024 * MIB)
            game_is_over = true;
        goes_on = !game_is_over;
        sem_post(&players[(self - players + 1) % PLAYERS].turn);
    }
    tinge_detach(t);
    return NULL;
}

Test(help, follows_what_each_thread_allocates)
{
    tinge_thread *t = start_automatic(TINGE_OFF);
    cell *list = new_list(t, LENGTH);
    pthread_t threads[PLAYERS];

    TINGE_FRAME(t, list);
    tinge_collect(t);
    tinge_on_delay(note_help);
    for (size_t i = 0; i < PLAYERS; i++)
        sem_init(&players[i].turn, 0, i == READER);
    for (size_t i = 0; i < PLAYERS; i++)
        threads[i] = start_thread(play, &players[i]);
    for (size_t i = 0; i < PLAYERS; i++)
        join_thread(t, threads[i]);

    cr_assert_gt(players[READER].turns_in_cycles, 0);
    cr_assert_eq(players[READER].helps, 0);
    cr_assert_gt(players[LIGHT].helps, 0);
    cr_assert_gt(players[HEAVY].helps, 2 * players[LIGHT].helps);
    cr_assert(list_is_whole(t, list, LENGTH));
}
