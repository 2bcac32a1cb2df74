/* deep_binding.c: keeping one allocator, and one set of wrappers, in a process that uses
 * RTLD_DEEPBIND.
 *
 * A library loaded that way looks in the C library before it looks here. It would get that
 * library's free, and hand it blocks of ours, such as strdup's. So before the first such load, the
 * C library's own table of symbols is changed to give our functions. */
#include "preload/wrapper.h"

#include "base/symbols.h"
#include "base/sys.h"
#include "os/memory.h"
#include "preload/misuse.h"
#include "telemetry/log.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>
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

/* A wrapper takes the place only of the function that it calls. If it calls another preloaded
 * library's, that one may yet look for the C library's, and must not find the wrapper again. */
static void redirect(const tinge_symbol_table *library, const char *name, uintptr_t own)
{
    const tinge_next *next = tinge_next_named(name);

    for (tinge_symbol *symbol = library->first; symbol != library->end; symbol++) {
        if (!tinge_symbol_is_function(symbol) ||
            strcmp(library->names + symbol->st_name, name) != 0)
            continue;
        if (!next)
            symbol->st_value = (uintptr_t)dlsym(RTLD_DEFAULT, name) - library->bias;
        else if (library->bias + symbol->st_value == (uintptr_t)next->function)
            symbol->st_value = own - library->bias;
    }
}

TINGE_WRAPS(dlopen);

static void redirect_all(void)
{
    void *handle = TINGE_NEXT(dlopen)(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    tinge_symbol_table library = symbols_around(handle ? dlsym(handle, "abort") : NULL);
    tinge_symbol_table own = symbols_around(_DYNAMIC);
    protected_place table = { (uintptr_t)library.first, 0 };
    uintptr_t start = table.address & ~(tinge_kernel_page_bytes() - 1);
    size_t bytes = (uintptr_t)library.end - start;

    tinge_foreign_prepare();
    if (!own.first || !dl_iterate_phdr(find_protection, &table) ||
        tinge_sys_protect(start, bytes, table.protection | PROT_WRITE) != 0) {
        tinge_warn("a library loaded with RTLD_DEEPBIND will use the C library's allocator");
        return;
    }
    for (const tinge_symbol *symbol = own.first; symbol != own.end; symbol++)
        if (tinge_symbol_is_function(symbol))
            redirect(&library, own.names + symbol->st_name, own.bias + symbol->st_value);
    tinge_sys_protect(start, bytes, table.protection);
}

/* The loader searches on behalf of whoever it returns to, so this must end in a jump. The build
 * always optimises this library. */
TINGE_EXPORT void *dlopen(const char *name, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (flags & RTLD_DEEPBIND)
        pthread_once(&once, redirect_all);
    return TINGE_NEXT(dlopen)(name, flags);
}
