/* deep_binding.c: keeping one allocator in a process that uses RTLD_DEEPBIND.
 *
 * A library loaded that way looks in the C library before it looks here. It would get that
 * library's free, and hand it blocks of ours, such as strdup's. So before the first such load, the
 * C library's own table of symbols is changed to give our functions. */
#include "preload/next.h"

#include "base/sys.h"
#include "os/memory.h"
#include "telemetry/log.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

static const char *const redirected[] = {
    "malloc",        "free",   "calloc",  "realloc",        "reallocarray",       "memalign",
    "aligned_alloc", "valloc", "pvalloc", "posix_memalign", "malloc_usable_size",
};

typedef struct symbol_table {
    struct link_map *library;
    ElfW(Sym) * symbols;
    const char *names;
    int protection; /* of its pages */
} symbol_table;

static int find_protection(struct dl_phdr_info *module, size_t size, void *context)
{
    symbol_table *table = context;

    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            (uintptr_t)table->symbols - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            table->protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                                (segment->p_flags & PF_W ? PROT_WRITE : 0);
    }
    return table->protection;
}

static bool find_table(void *library, symbol_table *table)
{
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &table->library) != 0)
        return false;
    for (const ElfW(Dyn) *entry = table->library->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            table->symbols = (ElfW(Sym) *)entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB)
            table->names = (const char *)entry->d_un.d_ptr;
    }
    /* Linkers put the names right after the symbols, which is all that says how many there are. */
    return (uintptr_t)table->symbols < (uintptr_t)table->names &&
           dl_iterate_phdr(find_protection, table);
}

static void redirect(const symbol_table *table, ElfW(Sym) * symbol)
{
    for (size_t i = 0; i < sizeof redirected / sizeof *redirected; i++)
        if (strcmp(table->names + symbol->st_name, redirected[i]) == 0)
            symbol->st_value =
                (uintptr_t)dlsym(RTLD_DEFAULT, redirected[i]) - table->library->l_addr;
}

TINGE_WRAPS(dlopen);

static void redirect_all(void)
{
    symbol_table table = { 0 };
    bool found = find_table(TINGE_NEXT(dlopen)(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), &table);
    uintptr_t start = (uintptr_t)table.symbols & ~(tinge_kernel_page_bytes() - 1);
    size_t bytes = (uintptr_t)table.names - start;

    if (!found || tinge_sys_protect(start, bytes, table.protection | PROT_WRITE) != 0) {
        tinge_warn("a library loaded with RTLD_DEEPBIND will use the C library's allocator");
        return;
    }
    for (ElfW(Sym) *symbol = table.symbols; (const char *)(symbol + 1) <= table.names; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF)
            redirect(&table, symbol);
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
