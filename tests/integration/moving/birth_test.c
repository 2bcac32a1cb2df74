/* birth_test.c: objects that are born old (BORN-OLD). */
#include "fixture.h"
#include "linked/control/room.h"

/* Grows a list through a young cycle, and then under the director's rule until a cell is born old,
 * and returns that. */
static cell *grow_until_born_old(long *count)
{
    start_heap();
    for (*count = 0; *count < 40 * CELLS_PER_PAGE; ++*count) {
        if (*count == 6 * CELLS_PER_PAGE) {
            tinge_collect_young(self);
            tinge_hold.only_when_asked = false;
            tinge_driver_reconsider();
        }

        cell *head = make(*count);

        tinge_store(self, &head->next, get(0));
        put(0, head);
        if (is_old(head))
            return head;
    }
    cr_assert_fail("nothing was born old");
    return NULL;
}

Test(birth, objects_are_born_old_while_all_survive_and_young_again_when_they_do_not)
{
    long count;

    grow_until_born_old(&count);
    for (long i = 0; tinge_room_read().birth != TINGE_BORN_YOUNG; i++) {
        if (i > 256 * CELLS_PER_PAGE)
            cr_assert_fail("no sample was judged dead");
        make(0);
    }
    /* The old page that was being filled is used to its end. */
    make_garbage(2 * TINGE_GRANULE_BYTES);
    for (long i = 0; i < 3 * CELLS_PER_PAGE; i++)
        if (is_old(make(0)))
            cr_assert_fail("garbage is still born old");
    for (const cell *each = get(0); each; each = tinge_load(self, &each->next))
        if (each->value != count--)
            cr_assert_fail("the list is damaged");
    cr_assert_eq(count, -1);
}

/* Chaos has the pages after every fourth young mark start made old. */
static cell *make_born_old(long value)
{
    while (tinge_young->sequence % 4)
        run_cycle();

    cell *born = make(value);
    cr_assert(is_old(born));
    return born;
}

static void start_with_chaos(void)
{
    set("TINGE_CHAOS", "12");
    start_heap();
}

Test(birth, a_card_scan_finds_an_object_that_was_born_old)
{
    start_with_chaos();
    make_born_old(0);
    make_garbage(100 * TINGE_KIB);
    put(0, make_born_old(0));
    run_cycle();

    cell *young = make(1);
    cr_assert_not(is_old(young));
    tinge_store(self, &((cell *)get(0))->next, young);
    run_cycle();
    run_cycle();
    assert_list(get(0), 2);
}

Test(birth, an_old_cycle_frees_what_was_born_old_and_keeps_the_rest)
{
    start_with_chaos();
    make_born_old(0);
    put(0, make_list(1000, 8 * TINGE_KIB));
    cr_assert(is_old(get(0)));
    cr_assert_gt(tinge_generation_bytes(tinge_old), 3 * TINGE_GRANULE_BYTES);
    run_old_cycle();
    /* The tables' budget leaves one page where it is, unless the committer has run ahead. */
    cr_assert_leq(tinge_generation_bytes(tinge_old), 2 * TINGE_GRANULE_BYTES);
    assert_list(get(0), 1000);
}

static void ignore(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)object, (void)data;
}

Test(birth, a_program_that_adds_many_finalizers_has_its_objects_born_young_again)
{
    long count;

    grow_until_born_old(&count);
    cr_assert_neq(tinge_room_read().birth, TINGE_BORN_YOUNG);
    for (size_t i = 0; i < tinge_room_least_finals() / 8 + 64; i++)
        cr_assert_not_null(tinge_finalizer_add(self, make(0), ignore, NULL));
    tinge_driver_reconsider();
    cr_assert_eq(tinge_room_read().birth, TINGE_BORN_YOUNG);
}
