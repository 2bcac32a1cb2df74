/* misuse_test.c: wrong arguments stop the program with a message that names the call and the fault.
 */
#include "fixture.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void misuse(size_t which)
{
    static long outside_the_heap;

    set(TARGET, new_cell(1));
    switch (which) {
    case 0:
        tinge_reference_create(me, (tinge_reference_kind)4, NULL, NULL, NULL);
        break;
    case 1:
        tinge_reference_create(me, TINGE_FINAL, get(TARGET), NULL, NULL);
        break;
    case 2:
        tinge_reference_create(me, TINGE_WEAK, NULL, get(TARGET), NULL);
        break;
    case 3:
        tinge_reference_get(me, get(TARGET));
        break;
    case 4:
        tinge_ephemeron_value(me, get(QUEUE));
        break;
    case 5:
        tinge_reference_create(me, TINGE_FINAL, &outside_the_heap, get(QUEUE), NULL);
        break;
    case 6:
        tinge_finalizer_add(me, get(TARGET), NULL, NULL);
        break;
    case 7:
        tinge_clone(me, get(QUEUE));
        break;
    default:
        tinge_safepoints_disable(me);
        tinge_queue_wait(me, get(QUEUE), -1);
    }
}

static const char *const messages[] = {
    "tinge_reference_create: 4 is not a kind of reference",
    "tinge_reference_create: a final reference needs a queue",
    "tinge_reference_create: the object is a cell, not a queue",
    "tinge_reference_get: the object is a cell, not a reference",
    "tinge_ephemeron_value: the object is a tinge_queue, not an ephemeron",
    " is not an object",
    "tinge_finalizer_add: the finalizer is NULL",
    "tinge_clone: a tinge_queue cannot be cloned",
    "tinge_queue_wait: safepoints are disabled",
};

Test(misuse, is_named, .timeout = 300)
{
    for (size_t which = 0; which < COUNT_OF(messages); which++) {
        char said[512] = "";
        int ends[2];
        int status = 0;

        cr_assert_eq(pipe(ends), 0);
        pid_t child = fork();
        if (!child) {
            prctl(PR_SET_DUMPABLE, 0);
            dup2(ends[1], STDERR_FILENO);
            start_heap();
            misuse(which);
            _exit(0);
        }
        close(ends[1]);
        cr_assert_eq(waitpid(child, &status, 0), child);
        cr_assert(WIFSIGNALED(status), "\"%s\" went unnoticed", messages[which]);
        cr_assert_gt(read(ends[0], said, sizeof said - 1), 0);
        cr_assert_not_null(strstr(said, messages[which]), "it said: %s", said);
        close(ends[0]);
    }
}
