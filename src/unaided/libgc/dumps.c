#include "unaided/libgc/dumps.h"

#include "base/output.h"
#include "unaided/libgc/finalizers.h"
#include "unaided/libgc/kinds.h"
#include "unaided/libgc/links.h"
#include "unaided/libgc/lock.h"
#include "unaided/libgc/messages.h"
#include "unaided/libgc/objects.h"

#include <link.h>

typedef void describe_fn(void *start, char *text);

/* GC-LOCKED. */
static describe_fn *describers[TINGE_BLOCK_KINDS];

TINGE_GC_EXPORT void GC_register_describe_type_fn(int number, describe_fn *describe)
{
    tinge_block_kind kind = tinge_gc_kind_checked(number, __func__);

    tinge_gc_lock();
    describers[kind] = describe;
    tinge_gc_unlock();
}

static tinge_gc_type_name name_of(tinge_block_kind kind)
{
    static const char *const built_in[TINGE_GC_BUILT_IN_KINDS] = {
        [TINGE_GC_ATOMIC] = "atomic",
        [TINGE_GC_NORMAL] = "normal",
        [TINGE_GC_UNCOLLECTABLE] = "uncollectable",
        [TINGE_GC_ATOMIC_UNCOLLECTABLE] = "atomic uncollectable",
        [TINGE_GC_TYPED] = "typed",
        [TINGE_GC_TYPED_ARRAY] = "typed array",
    };
    tinge_gc_type_name name;
    tinge_text text = tinge_text_in(name.text, sizeof name.text);

    if (kind < TINGE_GC_BUILT_IN_KINDS)
        tinge_text_add(&text, "%s", built_in[kind]);
    else
        tinge_text_add(&text, "kind %u", kind);
    return name;
}

tinge_gc_type_name tinge_gc_describe(tinge_block_id block)
{
    tinge_gc_type_name name = { 0 };

    if (!describers[block.span->kind])
        return name_of(block.span->kind);
    describers[block.span->kind]((void *)tinge_block_start(block), name.text);
    name.text[sizeof name.text - 1] = '\0';
    return name;
}

static void print_span(tinge_span *span, void *unused)
{
    size_t in_use = 0;
    tinge_block_id block = { span, 0 };

    (void)unused;
    for (; block.index < span->block_count; block.index++)
        in_use += tinge_block_use_of(block) != TINGE_BLOCK_UNUSED;
    GC_printf("  %p: %zu of %u objects of %zu bytes in use, %s\n", (void *)span->start, in_use,
              span->block_count, tinge_block_bytes(block), name_of(span->kind).text);
}

TINGE_GC_EXPORT void GC_dump_regions(void)
{
    GC_printf("Tinge's spans of equal objects\n");
    tinge_gc_each_span(print_span, NULL);
}

static void print_link(void **place, const void *target)
{
    GC_printf("  at %p, to %p\n", (void *)place, target);
}

static void print_finalizable(void *object)
{
    tinge_block_id block;

    if (tinge_gc_find(object, &block))
        GC_printf("  %p, %s\n", object, tinge_gc_describe(block).text);
}

TINGE_GC_EXPORT void GC_dump_finalization(void)
{
    tinge_gc_lock();
    GC_printf("Disappearing links\n");
    tinge_gc_links_each(TINGE_GC_SHORT_LINKS, print_link);
    GC_printf("Long links\n");
    tinge_gc_links_each(TINGE_GC_LONG_LINKS, print_link);
    GC_printf("Objects with finalizers\n");
    tinge_gc_finalizers_each(print_finalizable);
    tinge_gc_unlock();
}

typedef struct shape {
    tinge_block_kind kind;
    unsigned size_class;
} shape;

static void print_unused(tinge_span *span, void *context)
{
    const shape *wanted = context;

    if (span->kind != wanted->kind || span->size_class != wanted->size_class)
        return;
    for (tinge_block_id block = { span, 0 }; block.index < span->block_count; block.index++)
        if (tinge_block_use_of(block) == TINGE_BLOCK_UNUSED)
            GC_printf("Free object at %p\n", (void *)tinge_block_start(block));
}

TINGE_GC_EXPORT void GC_print_free_list(int number, size_t granules)
{
    tinge_block_kind kind = tinge_gc_kind_checked(number, __func__);

    if (granules < TINGE_MAX_SMALL_BLOCK_BYTES / TINGE_BLOCK_ALIGNMENT && TINGE_GC_GET(GC_gc_no))
        tinge_gc_each_span(print_unused,
                           &(shape){ kind, tinge_size_class_of(granules * TINGE_BLOCK_ALIGNMENT) });
}

static int find_in_data(struct dl_phdr_info *module, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
            (uintptr_t)address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    }
    return TINGE_GC_GET(GC_no_dls) ? -1 : 0;
}

/* A root is temporary if it was found, and not registered: a program's or a library's data. */
TINGE_GC_EXPORT int GC_is_tmp_root(void *address)
{
    return dl_iterate_phdr(find_in_data, address) == 1;
}
