/* symbols.h: the dynamic symbols of a loaded module, read without the loader, which may allocate
 * and takes locks. */
#ifndef TINGE_BASE_SYMBOLS_H
#define TINGE_BASE_SYMBOLS_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef ElfW(Sym) tinge_symbol;

typedef struct tinge_symbol_table {
    uintptr_t bias; /* added to a symbol's value, it gives the address */
    tinge_symbol *first, *end;
    const char *names;
} tinge_symbol_table;

/* The table that a dynamic section names. It is empty if it is not laid out as linkers do. */
tinge_symbol_table tinge_symbols_of(uintptr_t bias, const ElfW(Dyn) * dynamic);

static inline bool tinge_symbol_is_function(const tinge_symbol *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

/* A function of the vDSO, the library that the kernel maps into each process; or 0. */
uintptr_t tinge_vdso_function(const char *name);

#endif
