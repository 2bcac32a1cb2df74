/* stress.c: `tinge stress`. A mode is chosen when a program is compiled, so each has its own
 * helper, which takes over the process and reads the whole command line. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "common/locate.h"
#include "common/text.h"
#include "common/workload_flags.h"
#include "tinge/commands.h"

/* A mode that does not exist goes to the default helper, which refuses it by name. */
static const char *chosen_mode(char **argv)
{
    const char *value = mode_names[0];

    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strncmp(*argv, "--mode=", strlen("--mode=")) == 0)
            value = *argv + strlen("--mode=");
        else if (strcmp(*argv, "--mode") == 0 && argv[1])
            value = argv[1];
    }
    for (const char *const *name = mode_names; *name; name++) {
        if (tinge_parse_is(value, *name))
            return *name;
    }
    return mode_names[0];
}

int stress_main(int argc, char **argv)
{
    char *name = text_printf("tinge-stress-%s", chosen_mode(argv));

    (void)argc;
    argv[0] = locate_or_exit(FILE_HELPER, "tools/stress", name, EXIT_FAILURE);
    free(name);
    execv(argv[0], argv);
    err(EXIT_FAILURE, "cannot run %s", argv[0]);
}
