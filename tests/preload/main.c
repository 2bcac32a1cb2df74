/* main.c: `preload_test LIBRARY [WORD]` runs the cases whose name or file holds WORD, with write
 * tracking on and off. `preload_test --case NAME` runs one in this process. */
#include <stdio.h>

#include "../cases/driver.h"

static const char *library;

static void execute_preloaded(const test_case *of)
{
    char *libraries;

    CHECK(asprintf(&libraries, "%s:%s", library, of->beside ? of->beside : "") > 0);
    setenv("LD_PRELOAD", libraries, 0);
    execl("/proc/self/exe", "preload_test", "--case", of->name, (char *)NULL);
}

int main(int argc, char **argv)
{
    static const test_way ways[] = {
        { .tracking = true, .execute = execute_preloaded },
        { .note = ", in the pause", .execute = execute_preloaded },
    };

    CHECK(argc >= 2);
    if (argc > 2 && strcmp(argv[1], "--case") == 0) {
        test_find(argv[2])->run();
        return 0;
    }
    library = argv[1];
    unsetenv("LD_PRELOAD");
    setenv("TINGE_RECLAIM", "either", 1);
    setenv("TINGE_COLLECT_EVERY", "1M", 1);
    return test_run_all(ways, COUNT_OF(ways), argv[2]);
}
