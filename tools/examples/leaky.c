/* leaky.c: an ordinary C program with a leak, which knows nothing of Tinge.
 *
 *     leaky [MEGABYTES]               grows by that much (1024 unless given)
 *     tinge run -- leaky [MEGABYTES]  stays small
 *
 * It keeps the latest messages of a stream, and forgets to free those that it replaces. Each is
 * checked as it is replaced, so a block that was reclaimed too soon would be noticed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define KEPT_MESSAGES 4096
#define BODY_BYTES 1008
#define MESSAGES_PER_MEGABYTE 1024
#define REPORTS 4

typedef struct message {
    unsigned long number;
    unsigned char *body;
} message;

static message *latest[KEPT_MESSAGES];

static void *allocate(size_t bytes)
{
    void *block = malloc(bytes);

    if (!block) {
        fputs("leaky: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return block;
}

static void check(const message *m, unsigned long number)
{
    unsigned char fill = (unsigned char)number;

    if (m->number != number || m->body[0] != fill || m->body[BODY_BYTES - 1] != fill) {
        fprintf(stderr, "leaky: message %lu was damaged\n", number);
        exit(EXIT_FAILURE);
    }
}

static void receive(unsigned long number)
{
    message **place = &latest[number % KEPT_MESSAGES];
    message *m = allocate(sizeof(*m));

    m->number = number;
    m->body = memset(allocate(BODY_BYTES), (unsigned char)number, BODY_BYTES);
    if (*place)
        check(*place, number - KEPT_MESSAGES);
    *place = m; /* the leak */
}

static long peak_resident_megabytes(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

int main(int argc, char **argv)
{
    char *rest = NULL;
    long megabytes = argc > 1 ? strtol(argv[1], &rest, 10) : 1024;
    unsigned long number = 0;

    if (argc > 2 || (rest && *rest) || megabytes < 1 || megabytes > 1 << 30) {
        fputs("usage: leaky [MEGABYTES]\n", stderr);
        return 2;
    }
    for (long report = 1; report <= REPORTS; report++) {
        long so_far = megabytes * report / REPORTS;

        while (number < (unsigned long)so_far * MESSAGES_PER_MEGABYTE)
            receive(number++);
        printf("allocated %5ld MiB, freed none; peak resident %5ld MiB\n", so_far,
               peak_resident_megabytes());
    }
    return EXIT_SUCCESS;
}
