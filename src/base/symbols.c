#include "base/symbols.h"

#include <string.h>
#include <sys/auxv.h>

/* The loader adds the bias to a dynamic section's addresses only where it may write to them. */
static uintptr_t address_in(uintptr_t bias, const ElfW(Dyn) * entry)
{
    return entry->d_un.d_ptr < bias ? entry->d_un.d_ptr + bias : entry->d_un.d_ptr;
}

tinge_symbol_table tinge_symbols_of(uintptr_t bias, const ElfW(Dyn) * dynamic)
{
    uintptr_t symbols = 0, names = 0;

    for (const ElfW(Dyn) *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            symbols = address_in(bias, entry);
        if (entry->d_tag == DT_STRTAB)
            names = address_in(bias, entry);
    }

    /* The symbols end where the next table begins, which is all that says how many there are. */
    uintptr_t end = UINTPTR_MAX;
    for (const ElfW(Dyn) *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
        bool is_table = entry->d_tag == DT_STRTAB || entry->d_tag == DT_VERSYM ||
                        entry->d_tag == DT_GNU_HASH || entry->d_tag == DT_HASH;

        if (is_table && address_in(bias, entry) > symbols && address_in(bias, entry) < end)
            end = address_in(bias, entry);
    }
    if (!symbols || !names || end == UINTPTR_MAX)
        return (tinge_symbol_table){ 0 };
    end -= (end - symbols) % sizeof(tinge_symbol);
    return (tinge_symbol_table){ bias, (tinge_symbol *)symbols, (tinge_symbol *)end,
                                 (const char *)names };
}

uintptr_t tinge_vdso_function(const char *name)
{
    uintptr_t start = getauxval(AT_SYSINFO_EHDR);
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)start;
    tinge_symbol_table table = { 0 };

    for (size_t i = 0; start && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(start + header->e_phoff) + i;

        if (segment->p_type == PT_DYNAMIC)
            table = tinge_symbols_of(start + segment->p_offset - segment->p_vaddr,
                                     (const ElfW(Dyn) *)(start + segment->p_offset));
    }
    for (const tinge_symbol *symbol = table.first; symbol != table.end; symbol++)
        if (symbol->st_shndx != SHN_UNDEF && strcmp(table.names + symbol->st_name, name) == 0)
            return table.bias + symbol->st_value;
    return 0;
}
