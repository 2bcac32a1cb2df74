/* main.c: `scheme FILE...` runs the files in order. */
#include "scheme.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void define_primitives(vm *m)
{
    static const primitive *const tables[] = { control_primitives, error_primitives,
                                               number_primitives,  data_primitives,
                                               string_primitives,  table_primitives,
                                               port_primitives,    thread_primitives };
    for (size_t i = 0; i < sizeof tables / sizeof(primitive *); i++) {
        for (const primitive *entry = tables[i]; entry->name; entry++) {
            symbol *name = intern(m, entry->name);
            tinge_store(m->t, &name->global, from_primitive(entry));
        }
    }
}

static void run_text(vm *m, const char *text)
{
    for (value form; (form = read_datum(m, &text)) != END_OF_FILE;)
        eval(m, compile_top_level(m, form), NULL);
}

static void run_all(vm *m, void *texts)
{
    symbols_start(m);
    errors_start(m);
    compiler_start(m);
    define_primitives(m);
    run_text(m, prelude);
    for (char **text = texts; *text; text++)
        run_text(m, *text);
}

static void run_and_exit(vm *m, void *texts)
{
    bool finished = run_guarded(m, run_all, texts);
    exit(finished && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static _Noreturn void give_up(const char *subject, int error)
{
    (void)fprintf(stderr, "scheme: %s: %s\n", subject, strerror(error));
    exit(2);
}

static char *read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        give_up(path, errno);

    char *text = NULL;
    size_t capacity = 0;
    bool empty = getdelim(&text, &capacity, '\0', file) < 0;
    if (!text || ferror(file))
        give_up(path, errno);
    if (empty)
        text[0] = '\0';
    (void)fclose(file);
    return text;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-') {
        (void)fputs("usage: scheme FILE...\n", stderr);
        return 2;
    }
    for (int i = 1; i < argc; i++)
        argv[i] = read_file(argv[i]);

    if (tinge_init(NULL) != 0)
        return 2;

    /* Recursion needs a larger stack than this thread has. */
    int error = vm_spawn(run_and_exit, argv + 1);
    if (error)
        give_up("cannot start a thread", error);
    for (;;)
        pause();
}
