/* keep_alive.c: using a descriptor that a finalizer closes, with conservative stacks. */
#include <tingegc.h>
#include <unistd.h>

typedef struct file {
    int descriptor;
} file;

static void close_file(tinge_thread *t, void *object, void *data)
{
    (void)t, (void)data;
    close(((file *)object)->descriptor);
}

static ssize_t read_file(tinge_thread *t, file *from, void *buffer, size_t size)
{
    int descriptor = from->descriptor;

    tinge_blocking_begin(t);
    ssize_t count = read(descriptor, buffer, size);
    tinge_blocking_end(t);
    tinge_keep_alive(from); /* or the compiler may drop `from` before the read */
    return count;
}

#include "recipe.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>

static int ends[2];
static sem_t has_file;

static __attribute__((noinline)) file *open_file(tinge_thread *t)
{
    static const tinge_type file_type = TINGE_TYPE(file);
    file *opened = tinge_alloc(t, &file_type);

    CHECK(opened);
    opened->descriptor = ends[0];
    CHECK(tinge_finalizer_add(t, opened, close_file, NULL));
    return opened;
}

/* Leaves no copy of the pointer where earlier calls had their frames. */
static __attribute__((noinline)) void wipe_stack(void)
{
    volatile char bytes[16384];

    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = 0;
}

/* It has a thread of its own, so that no stack is left to keep the file afterwards. */
static void *read_one_byte(void *unused)
{
    tinge_thread *t = tinge_attach();
    file *opened = open_file(t);
    char byte = 0;

    wipe_stack();
    sem_post(&has_file);
    CHECK(read_file(t, opened, &byte, 1) == 1 && byte == 'x');
    tinge_detach(t);
    return unused;
}

static bool is_open_after_a_cycle(tinge_thread *t)
{
    tinge_collect(t);
    tinge_finalizers_wait(t);
    return fcntl(ends[0], F_GETFD) != -1;
}

int main(void)
{
    tinge_thread *t = start_with(
        (tinge_options){ .conservative_stacks = TINGE_ON, .finalizer_thread = TINGE_OFF });
    pthread_t reader;

    CHECK(pipe(ends) == 0 && sem_init(&has_file, 0, 0) == 0);
    tinge_blocking_begin(t);
    CHECK(pthread_create(&reader, NULL, read_one_byte, NULL) == 0 && sem_wait(&has_file) == 0);
    tinge_blocking_end(t);
    CHECK(is_open_after_a_cycle(t));

    tinge_blocking_begin(t);
    CHECK(write(ends[1], "x", 1) == 1 && pthread_join(reader, NULL) == 0);
    tinge_blocking_end(t);
    CHECK(!is_open_after_a_cycle(t));
}
