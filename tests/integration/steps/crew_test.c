/* crew_test.c: leases and lone steps, on made-up work. Atomics are sequentially consistent. */
#include "../../unit/sandbox.h"
#include "work/crew.h"

#include <pthread.h>
#include <sched.h>

TestSuite(crew, .timeout = 120);

static tinge_crew_result step_on(unsigned context)
{
    return tinge_crew_step(&(tinge_step){ .context = context });
}

/* Steps that say what the test tells them to, and that it can stop halfway. */

typedef struct taker {
    pthread_t thread;
    unsigned context;
    tinge_outcome says;
    bool stops_alone; /* rather than in its shared step */
    _Atomic bool has_stopped, may_go_on;
    tinge_crew_result result;
} taker;

static _Thread_local taker *me;
static tinge_outcome shared_says = TINGE_STEP_DONE, alone_says = TINGE_STEP_DONE;
static _Atomic unsigned shared_steps, lone_steps, last_context;

static void stop_here(void)
{
    me->has_stopped = true;
    while (!me->may_go_on)
        tinge_sleep_ns(100 * TINGE_US);
}

static tinge_outcome scripted_share(tinge_step *step)
{
    shared_steps += tinge_crew_is_stepping();
    last_context = step->context;
    if (me && !me->stops_alone)
        stop_here();
    return me ? me->says : shared_says;
}

static tinge_outcome scripted_alone(tinge_step *step)
{
    (void)step;
    lone_steps++;
    if (me && me->stops_alone)
        stop_here();
    return alone_says;
}

static const tinge_crew_work scripted = { scripted_share, scripted_alone };

static void *take_one(void *argument)
{
    me = argument;
    me->result = step_on(me->context);
    return NULL;
}

static void begin_step(taker *other)
{
    cr_assert_eq(pthread_create(&other->thread, NULL, take_one, other), 0);
    EVENTUALLY(other->has_stopped);
}

static tinge_crew_result end_step(taker *other)
{
    other->may_go_on = true;
    pthread_join(other->thread, NULL);
    return other->result;
}

Test(crew, the_result_is_what_the_work_said)
{
    tinge_crew_init(&scripted, 1);
    shared_says = TINGE_STEP_MORE;
    cr_assert_eq(step_on(0), TINGE_CREW_WORKED);
    cr_assert_eq(lone_steps, 0);

    shared_says = TINGE_STEP_DONE;
    cr_assert_eq(step_on(0), TINGE_CREW_IDLE);
    alone_says = TINGE_STEP_WAIT;
    cr_assert_eq(step_on(0), TINGE_CREW_WAITING);
    alone_says = TINGE_STEP_MORE;
    cr_assert_eq(step_on(0), TINGE_CREW_WORKED);
    cr_assert(shared_steps == 4 && lone_steps == 3);
    cr_assert_not(tinge_crew_is_stepping());
}

Test(crew, a_step_gets_the_context_that_it_likes_or_else_a_free_one)
{
    taker first = { .context = 1 }, second = { .context = 1 };

    tinge_crew_init(&scripted, 2);
    step_on(5);
    cr_assert_lt(last_context, 2);
    begin_step(&first);
    cr_assert_eq(last_context, 1);
    begin_step(&second);
    cr_assert_eq(last_context, 0);

    cr_assert_eq(step_on(0), TINGE_CREW_TAKEN);
    cr_assert_eq(shared_steps, 3, "a step was taken with no context");
    end_step(&first);
    end_step(&second);
}

Test(crew, there_can_be_sixty_four_contexts)
{
    tinge_crew_init(&scripted, 64);
    cr_assert_eq(step_on(63), TINGE_CREW_IDLE);
    cr_assert(last_context == 63 && lone_steps == 1);
}

Test(crew, the_last_to_leave_takes_the_lone_step)
{
    taker slow = { .says = TINGE_STEP_DONE };

    tinge_crew_init(&scripted, 2);
    begin_step(&slow);
    cr_assert_eq(step_on(1), TINGE_CREW_TAKEN);
    cr_assert(shared_steps == 2 && lone_steps == 0);
    cr_assert_eq(end_step(&slow), TINGE_CREW_IDLE);
    cr_assert_eq(lone_steps, 1);
}

/* CREW-DONE */
Test(crew, a_step_that_missed_the_work_of_another_does_not_move_on)
{
    taker slow = { .says = TINGE_STEP_DONE };

    tinge_crew_init(&scripted, 2);
    begin_step(&slow);
    shared_says = TINGE_STEP_MORE;
    cr_assert_eq(step_on(1), TINGE_CREW_WORKED);
    cr_assert_eq(end_step(&slow), TINGE_CREW_WORKED);
    cr_assert_eq(lone_steps, 0);

    shared_says = TINGE_STEP_DONE;
    cr_assert_eq(step_on(1), TINGE_CREW_IDLE);
    cr_assert_eq(lone_steps, 1);
}

/* CREW-ALONE */
Test(crew, nobody_steps_beside_a_lone_step)
{
    taker lone = { .says = TINGE_STEP_DONE, .stops_alone = true };

    tinge_crew_init(&scripted, 4);
    begin_step(&lone);
    for (unsigned context = 0; context < 4; context++)
        cr_assert_eq(step_on(context), TINGE_CREW_TAKEN);
    cr_assert_eq(shared_steps, 1);
    end_step(&lone);
    cr_assert_eq(step_on(3), TINGE_CREW_IDLE);
}

Test(crew, a_child_takes_back_the_leases_of_threads_left_behind)
{
    taker left = { .says = TINGE_STEP_DONE };

    tinge_crew_init(&scripted, 1);
    begin_step(&left);

    pid_t child = fork();
    if (child == 0) {
        bool was_taken = step_on(0) == TINGE_CREW_TAKEN;

        tinge_crew_after_fork();
        _exit(!was_taken || step_on(0) != TINGE_CREW_IDLE);
    }
    end_step(&left);
    cr_assert_eq(wait_for(child), 0);
}

Test(crew, an_announcement_reaches_workers_and_the_program)
{
    uint32_t offers = tinge_event_read(tinge_crew_offers());
    uint32_t news = tinge_event_read(tinge_crew_news());

    tinge_crew_announce();
    cr_assert_neq(tinge_event_read(tinge_crew_offers()), offers);
    cr_assert_neq(tinge_event_read(tinge_crew_news()), news);
}

/* A race. Each round is a chain of items, of which each makes the next: so there is often none to
 * take though the round is not over. */

enum { THREADS = 5, CONTEXTS = 3, ROUNDS = 150, LINKS = 8 };

static struct {
    _Atomic unsigned item; /* how many links are left, or 0 while one is being worked on */
    _Atomic unsigned users[CONTEXTS];
    _Atomic unsigned inside, overlaps, faults;
    unsigned links[CONTEXTS]; /* these two have only the leases to guard them */
    unsigned rounds;
} race;

static tinge_outcome follow_chain(tinge_step *step)
{
    static _Thread_local uint64_t seed;

    race.faults += race.users[step->context]++ != 0;
    race.overlaps += race.inside++ != 0;

    unsigned left = atomic_exchange(&race.item, 0);
    race.links[step->context] += left != 0;
    if (random_below(&seed, 8) == 0)
        tinge_sleep_ns(TINGE_US);
    if (left > 1)
        race.item = left - 1;
    race.inside--;
    race.users[step->context]--;
    return left > 1 ? TINGE_STEP_MORE : TINGE_STEP_DONE;
}

static tinge_outcome next_round(tinge_step *step)
{
    unsigned links = 0;

    (void)step;
    race.faults += race.inside++ != 0;
    for (unsigned context = 0; context < CONTEXTS; context++)
        links += race.links[context];
    race.faults += links != race.rounds * LINKS;
    tinge_sleep_ns(TINGE_US);
    race.faults += --race.inside != 0;
    if (race.rounds == ROUNDS)
        return TINGE_STEP_DONE;
    race.rounds++;
    race.item = LINKS;
    return TINGE_STEP_MORE;
}

static void *step_until_idle(void *unused)
{
    for (tinge_crew_result result; (result = step_on(0)) != TINGE_CREW_IDLE;)
        if (result == TINGE_CREW_TAKEN)
            tinge_sleep_ns(20 * TINGE_US);
    return unused;
}

Test(crew, racing_threads_share_no_context_and_end_no_round_early)
{
    static const tinge_crew_work chains = { follow_chain, next_round };
    pthread_t threads[THREADS];

    tinge_crew_init(&chains, CONTEXTS);
    for (size_t i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, step_until_idle, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(race.faults, 0);
    cr_assert_eq(race.rounds, ROUNDS);
    cr_assert_gt(race.overlaps, 0, "no steps were taken side by side");
}
