/* path.c: the path from a root to an object, as data and in print. */
#include "linked/api/caller.h"
#include "linked/api/inspect/search.h"

#include <stdlib.h>

/* A long path is printed as this many lines from each end. */
#define LINES_AT_EACH_END ((size_t)20)

typedef struct path_job {
    tinge_search search;
    tinge_path *path;
} path_job;

static size_t count_steps(const tinge_search *search)
{
    size_t count = 0;

    if (search->outcome == TINGE_SEARCH_FOUND)
        for (size_t at = search->count - 1; !(at & TINGE_FROM_ROOT); at = search->reached[at].from)
            count++;
    return count;
}

static void describe_root(tinge_path *path, const tinge_listed_root *root)
{
    path->root_kind = root->kind;
    path->root_address = root->address;
    if (!root->owner)
        return;

    path->owner = &root->owner->handle;
    path->thread_id = tinge_context_thread_id(root->owner);
    path->in_fiber = !root->owner->home;
}

static tinge_path *trace_back(const tinge_search *search)
{
    size_t count = count_steps(search);
    tinge_path *path = calloc(1, sizeof *path + count * sizeof *path->steps);
    if (!path || !count)
        return path;

    tinge_path_step *steps = (tinge_path_step *)(path + 1);
    size_t at = search->count - 1;
    tinge_addr next = { 0 };

    path->step_count = count;
    path->steps = steps;
    for (; count; at = search->reached[at].from) {
        tinge_addr object = search->reached[at].object;

        steps[--count] = (tinge_path_step){ tinge_shape_of(object).type, tinge_addr_pointer(object),
                                            next.at ? tinge_search_slot_offset(object, next) : 0 };
        next = object;
    }
    describe_root(path, &search->list.roots[at & ~TINGE_FROM_ROOT]);
    return path;
}

static void find_path(void *argument)
{
    path_job *job = argument;

    tinge_search_run(&job->search);
    if (job->search.outcome != TINGE_SEARCH_FAILED)
        job->path = trace_back(&job->search);
}

static tinge_path *path_for(const char *call, tinge_thread *t, tinge_inspect_fn *matches,
                            void *data, const void *ignored)
{
    path_job job = { .search = { .matches = matches,
                                 .data = data,
                                 .caller = tinge_caller(t, call),
                                 .ignored = ignored } };

    TINGE_CHECK(matches, "%s: the callback is NULL", call);
    tinge_inspect_stopped(t, call, find_path, &job);
    tinge_search_free(&job.search);
    if (!job.path)
        errno = ENOMEM;
    return job.path;
}

/* `variable` is in a frame, since the object may move while the caller waits for a cycle to end. */
static bool is_object_in(const tinge_object_info *object, void *variable)
{
    tinge_colored local = { (uintptr_t) * (const void **)variable };

    return tinge_colored_strip(local).at == (uintptr_t)object->address;
}

tinge_path *tinge_path_to(tinge_thread *t, const void *object)
{
    tinge_caller(t, __func__);
    tinge_object_argument(object, __func__);

    TINGE_FRAME(t, object);
    return path_for(__func__, t, is_object_in, (void *)&object, (const void *)&object);
}

tinge_path *tinge_path_to_match(tinge_thread *t, tinge_inspect_fn *matches, void *data)
{
    return path_for(__func__, t, matches, data, NULL);
}

static void print_root(const tinge_path *path, FILE *stream)
{
    static const char *const kinds[] = { [TINGE_ROOT_FRAME] = "a frame variable",
                                         [TINGE_ROOT_RANGE] = "a word of a root range",
                                         [TINGE_ROOT_GLOBAL] = "a global root",
                                         [TINGE_ROOT_PIN] = "a pin",
                                         [TINGE_ROOT_STACK] = "the conservative stack" };

    fputs(kinds[path->root_kind], stream);
    if (path->root_address)
        fprintf(stream, " at %p", path->root_address);
    if (path->in_fiber && path->thread_id)
        fprintf(stream, " of fiber %p, on thread %d", (const void *)path->owner, path->thread_id);
    else if (path->in_fiber)
        fprintf(stream, " of parked fiber %p", (const void *)path->owner);
    else if (path->owner)
        fprintf(stream, " of thread %d", path->thread_id);
    fputc('\n', stream);
}

/* A line stands for a run of steps that differ only in address. The last step has its own. */
static size_t end_of_line(const tinge_path *path, size_t first)
{
    size_t end = first + 1;

    while (end + 1 < path->step_count && path->steps[end].type == path->steps[first].type &&
           path->steps[end].slot_offset == path->steps[first].slot_offset)
        end++;
    return end;
}

static void print_line(const tinge_path *path, size_t first, size_t end, FILE *stream)
{
    const tinge_path_step *step = &path->steps[first];

    fputs("  -> ", stream);
    tinge_print_type_name(step->type, stream);
    fprintf(stream, " at %p", step->address);
    if (end < path->step_count)
        fprintf(stream, ", offset %zu", step->slot_offset);
    if (end - first > 1)
        fprintf(stream, " (and %zu more like it)", end - first - 1);
    fputc('\n', stream);
}

static void print_steps(const tinge_path *path, FILE *stream)
{
    size_t lines = 0;
    size_t left_out = 0;

    for (size_t first = 0; first < path->step_count; first = end_of_line(path, first))
        lines++;
    for (size_t first = 0, end, line = 0; first < path->step_count; first = end, line++) {
        end = end_of_line(path, first);
        if (line >= LINES_AT_EACH_END && lines - line > LINES_AT_EACH_END) {
            left_out += end - first;
            continue;
        }
        if (left_out)
            fprintf(stream, "  ... %zu more\n", left_out);
        left_out = 0;
        print_line(path, first, end, stream);
    }
}

int tinge_path_print(const tinge_path *path, FILE *stream)
{
    TINGE_CHECK(path && stream, "tinge_path_print: the path or the stream is NULL");
    if (path->step_count) {
        print_root(path, stream);
        print_steps(path, stream);
    } else {
        fputs("no root leads to it\n", stream);
    }
    return ferror(stream) ? -1 : 0;
}

void tinge_path_free(tinge_path *path)
{
    free(path);
}
