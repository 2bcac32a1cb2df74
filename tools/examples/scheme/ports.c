/* ports.c: files. A port that is dropped while open is closed by its finalizer.
 *
 * Anything that may wait for the system does so in a blocking region, on memory that cannot move.
 * The port itself stays on the VM's stack meanwhile, so it is not finalized while in use. */
#include "scheme.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct port {
    FILE *file; /* NULL once closed */
} port;

static const tinge_type port_type = TINGE_TYPE(port);

static void close_file(tinge_thread *t, void *object, void *unused)
{
    (void)unused;
    FILE *file = ((port *)object)->file;
    ((port *)object)->file = NULL;
    if (!file)
        return;
    tinge_blocking_begin(t);
    (void)fclose(file);
    tinge_blocking_end(t);
}

static FILE *try_to_open(vm *m, string *path, const char *mode)
{
    string *pinned = tinge_pin(m->t, path);
    tinge_blocking_begin(m->t);
    FILE *file = fopen(pinned->text, mode);
    tinge_blocking_end(m->t);
    tinge_unpin(m->t, pinned);
    return file;
}

static value open_port(vm *m, value *path, const char *mode)
{
    expect(m, *path, &string_type);
    port *fresh = allocated(m, tinge_alloc(m->t, &port_type));
    TINGE_FRAME(m->t, fresh);
    allocated(m, tinge_finalizer_add(m->t, fresh, close_file, NULL));

    FILE *file = try_to_open(m, *path, mode);
    if (!file && errno == EMFILE) {
        tinge_collect(m->t);
        tinge_finalizers_wait(m->t);
        file = try_to_open(m, *path, mode);
    }
    if (!file)
        fail(m, "system-error", strerror(errno), *path);
    fresh->file = file;
    return fresh;
}

PRIMITIVE(open_input)
{
    return open_port(m, &args[0], "re");
}

PRIMITIVE(open_output)
{
    return open_port(m, &args[0], "we");
}

PRIMITIVE(close_port)
{
    close_file(m->t, expect(m, args[0], &port_type), NULL);
    return UNSPECIFIED;
}

static FILE *file_of(vm *m, value v)
{
    FILE *file = ((port *)expect(m, v, &port_type))->file;
    if (!file)
        fail(m, "wrong-type-arg", "the port is closed", v);
    return file;
}

PRIMITIVE(read_char)
{
    FILE *file = count ? file_of(m, args[0]) : stdin;
    tinge_blocking_begin(m->t);
    int letter = fgetc(file);
    tinge_blocking_end(m->t);
    return letter == EOF ? END_OF_FILE : from_char((unsigned char)letter);
}

PRIMITIVE(is_end_of_file)
{
    return from_bool(args[0] == END_OF_FILE);
}

static value output(vm *m, value *args, size_t count, bool quoted)
{
    FILE *file = count > 1 ? file_of(m, args[1]) : stdout;
    char *text = NULL;
    size_t length = 0;
    FILE *buffer = allocated(m, open_memstream(&text, &length));
    print(m, buffer, args[0], quoted);
    bool written = fclose(buffer) == 0;

    tinge_blocking_begin(m->t);
    written = written && fwrite(text, 1, length, file) == length;
    tinge_blocking_end(m->t);
    free(text);
    if (!written)
        fail(m, "system-error", "cannot write", NULL);
    return UNSPECIFIED;
}

PRIMITIVE(display_value)
{
    return output(m, args, count, false);
}

PRIMITIVE(write_value)
{
    return output(m, args, count, true);
}

const primitive port_primitives[] = {
    { "open-input-file", open_input, 1, 1 }, { "open-output-file", open_output, 1, 1 },
    { "close-port", close_port, 1, 1 },      { "read-char", read_char, 0, 1 },
    { "eof-object?", is_end_of_file, 1, 1 }, { "display", display_value, 1, 2 },
    { "write", write_value, 1, 2 },          { 0 },
};
