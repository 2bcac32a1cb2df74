/* deep_binding.c: keeping one allocator, and one set of wrappers, in a process that uses
 * RTLD_DEEPBIND.
 *
 * A library loaded that way looks in the C library before it looks here. It would get that
 * library's free, and hand it blocks of ours, such as strdup's. So before the first such load, the
 * C library's own table of symbols is changed to give our functions. */
#include "unaided/malloc/wrapper.h"

#include "base/futex.h"
#include "base/log.h"
#include "base/symbols.h"
#include "base/sys.h"
#include "os/memory.h"
#include "unaided/malloc/misuse.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

typedef struct protected_place {
    uintptr_t address;
    int protection;
} protected_place;

static int find_protection(struct dl_phdr_info *module, size_t size, void *context)
{
    protected_place *place = context;

    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            place->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            place->protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                                (segment->p_flags & PF_W ? PROT_WRITE : 0);
    }
    return place->protection;
}

static tinge_symbol_table symbols_around(void *address)
{
    struct dl_find_object module;

    if (_dl_find_object(address, &module) != 0)
        return (tinge_symbol_table){ 0 };
    return tinge_symbols_of(module.dlfo_link_map->l_addr, module.dlfo_link_map->l_ld);
}

typedef struct redirection {
    const char *name;
    uintptr_t from; /* 0 for every version of that name */
    uintptr_t to;
} redirection;

/* A wrapper takes the place only of the function that it calls. If it calls another preloaded
 * library's, that one may yet look for the C library's, and must not find the wrapper again. */
static redirection plan_for(const char *name, uintptr_t own)
{
    const tinge_next *next = tinge_next_named(name);

    if (!next)
        return (redirection){ name, 0, (uintptr_t)dlsym(RTLD_DEFAULT, name) };
    return (redirection){ name, (uintptr_t)next->function, own };
}

static void redirect(const tinge_symbol_table *library, redirection plan)
{
    for (tinge_symbol *symbol = library->first; symbol != library->end; symbol++)
        if (tinge_symbol_is_function(symbol) &&
            (!plan.from || plan.from == library->bias + symbol->st_value) &&
            strcmp(library->names + symbol->st_name, plan.name) == 0)
            symbol->st_value = plan.to - library->bias;
}

static _Atomic bool is_done;

static bool carry_out(const tinge_symbol_table *library, int protection, const redirection *plans,
                      size_t count)
{
    static tinge_lock lock;
    uintptr_t start = (uintptr_t)library->first & ~(tinge_kernel_page_bytes() - 1);
    size_t bytes = (uintptr_t)library->end - start;

    tinge_lock_acquire(&lock);
    if (!is_done && tinge_sys_protect(start, bytes, protection | PROT_WRITE) == 0) {
        for (size_t i = 0; i < count; i++)
            redirect(library, plans[i]);
        tinge_sys_protect(start, bytes, protection);
        is_done = true;
    }
    tinge_lock_release(&lock);
    return is_done;
}

TINGE_WRAPS(dlopen);

/* Threads that race each make the plans: the loader's lock may be held by one that would wait. */
static __attribute__((noinline)) void redirect_all(void)
{
    void *handle = TINGE_NEXT(dlopen)(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    tinge_symbol_table library = symbols_around(handle ? dlsym(handle, "abort") : NULL);
    tinge_symbol_table own = symbols_around(_DYNAMIC);
    protected_place table = { (uintptr_t)library.first, 0 };
    size_t bytes = (size_t)(own.end - own.first) * sizeof(redirection), count = 0;
    redirection *plans = bytes ? tinge_meta_map(bytes) : NULL;

    tinge_foreign_prepare();
    for (const tinge_symbol *symbol = own.first; plans && symbol != own.end; symbol++)
        if (tinge_symbol_is_function(symbol))
            plans[count++] = plan_for(own.names + symbol->st_name, own.bias + symbol->st_value);
    if (!plans || !dl_iterate_phdr(find_protection, &table) ||
        !carry_out(&library, table.protection, plans, count))
        tinge_warn("a library loaded with RTLD_DEEPBIND will use the C library's allocator");
    tinge_meta_unmap(plans, bytes);
}

/* The loader searches on behalf of whoever it returns to, so this must end in a jump. The build
 * always optimises this library. */
TINGE_EXPORT void *dlopen(const char *name, int flags)
{
    if (flags & RTLD_DEEPBIND && !is_done)
        redirect_all();
    return TINGE_NEXT(dlopen)(name, flags);
}
