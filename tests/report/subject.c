/* subject.c: a program to trace, in any way in. Its arguments are steps:
 *
 *     collect FILE   causes cycles until FILE, in which @ is the process id, shows an old one
 *     fork           takes the other steps in a child, and waits for it
 *     exec           takes them as a new program
 *     reopen         closes every descriptor above 2, and fills the first few with the file "own"
 *     kill           dies of SIGKILL
 *     quit           calls _exit */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef UNLINKED

static void start(void)
{
}

/* With TINGE_COLLECT_EVERY. */
static void cause_cycles(void)
{
    for (int i = 0; i < 1000; i++)
        free(malloc(1000));
}

#elif defined(ON_LIBGC)

void GC_init(void);
void GC_gcollect(void);
void *GC_malloc(size_t bytes);

static void start(void)
{
    GC_init();
}

static void cause_cycles(void)
{
    for (int i = 0; i < 1000; i++)
        GC_malloc(1000);
    GC_gcollect();
}

#else
#include <tingegc.h>

typedef struct cell {
    tinge_ref next;
} cell;

static const tinge_type cell_type = TINGE_TYPE(cell, next);
static tinge_thread *self;

static void start(void)
{
    if (tinge_init(NULL) != 0)
        exit(1);
    self = tinge_attach();
}

static void cause_cycles(void)
{
    for (int i = 0; i < 1000; i++)
        tinge_alloc(self, &cell_type);
    tinge_collect(self);
}

#endif

static bool shows_a_cycle(const char *pattern)
{
    const char *at = strchr(pattern, '@');
    char path[256], line[512];
    bool found = false;

    if (at)
        snprintf(path, sizeof path, "%.*s%d%s", (int)(at - pattern), pattern, getpid(), at + 1);

    FILE *file = fopen(at ? path : pattern, "re");
    while (file && !found && fgets(line, sizeof line, file))
        found = strstr(line, "\"old cycle\"") != NULL;
    if (file)
        fclose(file);
    return found;
}

static void fork_and_wait(void)
{
    int status = 1;
    pid_t child = fork();

    if (child == 0)
        return;
    printf("%d\n", child);
    exit(child < 0 || waitpid(child, &status, 0) != child || status != 0);
}

static void reopen(void)
{
    closefrom(3);
    for (int i = 0; i < 8; i++)
        open("own", O_WRONLY | O_CREAT, 0666);
}

int main(int argc, char **argv)
{
    start();
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "collect") == 0 && ++i < argc) {
            do {
                cause_cycles();
                usleep(20000);
            } while (!shows_a_cycle(argv[i]));
        } else if (strcmp(argv[i], "fork") == 0) {
            fork_and_wait();
        } else if (strcmp(argv[i], "exec") == 0) {
            execv(argv[0], argv + i);
            return 1;
        } else if (strcmp(argv[i], "reopen") == 0) {
            reopen();
        } else if (strcmp(argv[i], "kill") == 0) {
            raise(SIGKILL);
        } else {
            _exit(strcmp(argv[i], "quit") != 0);
        }
    }
    return 0;
}
