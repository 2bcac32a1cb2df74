/* locals.c: glibc keeps the variables of most modules in one static area, beside the thread's
 * descriptor. Those of a module from dlopen may be in a block from malloc, which the thread's
 * vector names. A thread in a blocking region may be changing that, so all is read with care. */
#include "unaided/libgc/locals.h"

#include "unaided/libgc/table.h"

#include <dlfcn.h>
#include <pthread.h>

#define ENTRIES_A_READ 32
#define MOST_ENTRIES ((size_t)1 << 20)
#define NOT_ALLOCATED UINTPTR_MAX

/* Modules are numbered from 1. The entry before the first of the vector has its length. */
typedef struct vector_entry {
    uintptr_t value;
    uintptr_t unused;
} vector_entry;

typedef struct module_locals {
    size_t number, bytes;
} module_locals;

/* Offsets from a descriptor, which may wrap. */
static uintptr_t static_start, static_end, vector_at;

/* Written by a pause's host, and read by the thread that runs the cycle. */
static tinge_gc_array modules;

/* The loader tells debuggers and sanitizers these sizes. The thread pointer is either the
 * descriptor, with the variables below, or just past it, with the variables above. */
void tinge_gc_locals_prepare(void)
{
    void (*measure)(size_t * bytes, size_t * alignment) =
        (void (*)(size_t *, size_t *))dlsym(RTLD_DEFAULT, "_dl_get_tls_static_info");
    const uint32_t *descriptor_bytes = dlsym(RTLD_DEFAULT, "_thread_db_sizeof_pthread");
    uintptr_t pointer_at = (uintptr_t)__builtin_thread_pointer() - (uintptr_t)pthread_self();
    size_t bytes = 0, alignment = 0;

    if (measure)
        measure(&bytes, &alignment);
    if (!measure || !descriptor_bytes)
        dlerror();
    if (pointer_at) {
        static_end = pointer_at + bytes;
        vector_at = pointer_at;
    } else {
        static_end = descriptor_bytes ? *descriptor_bytes : 0;
        static_start = static_end - tinge_max(bytes, static_end);
        vector_at = sizeof(void *);
    }
}

void tinge_gc_locals_forget(void)
{
    modules.count = 0;
}

bool tinge_gc_locals_note(const struct dl_phdr_info *module)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        module_locals found = { module->dlpi_tls_modid, module->dlpi_phdr[i].p_memsz };

        if (module->dlpi_phdr[i].p_type == PT_TLS && found.number)
            return tinge_gc_array_add(&modules, &found, sizeof found);
    }
    return true;
}

/* A part of a thread's vector. */
typedef struct window {
    uintptr_t vector;
    size_t first, count;
    vector_entry entries[ENTRIES_A_READ];
} window;

static uintptr_t value_at(window *view, size_t index)
{
    if (index - view->first >= view->count) {
        view->first = index;
        view->count = tinge_peek(view->entries, view->vector + index * sizeof(vector_entry),
                                 sizeof view->entries) /
                      sizeof(vector_entry);
    }
    return view->count ? view->entries[index - view->first].value : NOT_ALLOCATED;
}

/* An entry may still name the block of a module that has been closed, which does no harm. A vector
 * that has just been freed, to be replaced by a longer one, has a link where its length was. */
bool tinge_gc_locals_scan(tinge_scanner *scanner, uintptr_t descriptor)
{
    tinge_address_range area = { descriptor + static_start, descriptor + static_end };
    const module_locals *each = modules.items;
    window view = { 0 };

    /* The thread has ended without leaving the list, and another has its id. */
    if (tinge_peek(&view.vector, descriptor + vector_at, sizeof view.vector) != sizeof view.vector)
        return true;

    size_t length = value_at(&view, (size_t)-1);
    tinge_scan_foreign(scanner, area);
    for (size_t i = 0; i < modules.count; i++) {
        uintptr_t start = each[i].number <= length ? value_at(&view, each[i].number) : 0;

        if (start && start != NOT_ALLOCATED && (start < area.start || start >= area.end))
            tinge_scan_foreign(scanner, (tinge_address_range){ start, start + each[i].bytes });
    }
    return length && length < MOST_ENTRIES;
}
