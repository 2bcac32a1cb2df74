/* way_out.c: clearing the stack as the program begins to exit.
 *
 * The frames that exit builds have gaps, in which the addresses that earlier calls left would pass
 * for roots. The last block that a program leaked would then seldom be reported. */
#include "unaided/malloc/wrapper.h"
#include "unaided/own_stack.h"

#include <stdlib.h>

typedef int main_fn(int argc, char **argv, char **environment);
typedef void step_fn(void);

int __libc_start_main(main_fn *program, int argc, char **argv, main_fn *initialise, step_fn *finish,
                      step_fn *finish_loader, void *stack_end);

static main_fn *program_main;

static int run_main(int argc, char **argv, char **environment)
{
    int status = program_main(argc, argv, environment);

    tinge_own_stack_scrub();
    return status;
}

TINGE_WRAPS(__libc_start_main);
TINGE_EXPORT int __libc_start_main(main_fn *program, int argc, char **argv, main_fn *initialise,
                                   step_fn *finish, step_fn *finish_loader, void *stack_end)
{
    program_main = program;
    return TINGE_NEXT(__libc_start_main)(tinge_policy.watcher ? run_main : program, argc, argv,
                                         initialise, finish, finish_loader, stack_end);
}

TINGE_WRAPPER(void, exit, (int status))
{
    if (tinge_policy.watcher)
        tinge_own_stack_scrub();
    TINGE_NEXT(exit)(status);
    __builtin_unreachable();
}
