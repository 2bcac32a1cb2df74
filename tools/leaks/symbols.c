#include "leaks/symbols.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/text.h"

typedef struct code_symbol {
    Dwarf_Addr start, end;
    const char *name;
    int rank; /* among the names of one place; the lowest is the best */
} code_symbol;

typedef struct module {
    char *path;
    bool was_opened;
    Dwfl_Module *elf; /* NULL if it cannot be read */
    Dwarf_Addr bias;
    code_symbol *symbols; /* by start, the best name last */
    size_t symbol_count;
} module;

static module *modules;
static size_t module_count;

uint64_t symbols_add_module(const char *path)
{
    size_t first = 0;

    ARRAY_APPEND(modules, module_count, (module){ .path = text_printf("%s", path) });
    while (strcmp(modules[first].path, path) != 0)
        first++;
    return first + 1;
}

static int compare_symbols(const void *first, const void *second)
{
    const code_symbol *a = first, *b = second;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->rank < b->rank) - (a->rank > b->rank);
}

/* libdw's own look-up reads the whole table for each address. */
static void sort_symbols(module *code)
{
    int count = dwfl_module_getsymtab(code->elf);

    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(code->elf, i, &symbol, &start, NULL, NULL, NULL);

        if (!name || !*name || !symbol.st_size || GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;

        int binding = GELF_ST_BIND(symbol.st_info);
        int rank = i + (binding == STB_GLOBAL ? 0 : binding == STB_WEAK ? count : 2 * count);
        ARRAY_APPEND(code->symbols, code->symbol_count,
                     (code_symbol){ start, start + symbol.st_size, name, rank });
    }
    if (code->symbols)
        qsort(code->symbols, code->symbol_count, sizeof *code->symbols, compare_symbols);
}

/* NULL if none lies around it: in a stripped file the nearest may be another function's. */
static const char *symbol_around(const module *code, Dwarf_Addr address)
{
    size_t low = 0;

    for (size_t high = code->symbol_count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (code->symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < code->symbols[low - 1].end ? code->symbols[low - 1].name : NULL;
}

static void open_module(module *code)
{
    static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_build_id_find_elf,
                                              .find_debuginfo = dwfl_standard_find_debuginfo };
    Dwfl *session = dwfl_begin(&callbacks);

    code->was_opened = true;
    if (!session)
        return;
    code->elf = dwfl_report_elf(session, code->path, code->path, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    if (code->elf && !dwfl_module_getelf(code->elf, &code->bias))
        code->elf = NULL;
    if (code->elf)
        sort_symbols(code);
}

/* The C++ library is loaded only for a program that has C++ names, and so has that library. */
static const char *readable_name(const char *symbol)
{
    typedef char *demangler(const char *name, char *buffer, size_t *length, int *status);

    if (!symbol)
        return NULL;

    char *bare = text_printf("%.*s", (int)strcspn(symbol, "@"), symbol);
    void *library = strncmp(bare, "_Z", 2) == 0 ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    demangler *demangle = library ? (demangler *)dlsym(library, "__cxa_demangle") : NULL;
    int status;
    char *name = demangle ? demangle(bare, NULL, NULL, &status) : NULL;

    if (!name)
        return bare;
    free(bare);
    return name;
}

/* libdw's own look-up needs .debug_aranges, which clang does not write. */
static Dwarf_Die *find_unit(Dwfl_Module *elf, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(elf, address, bias);

    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(elf, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;

    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

static const char *function_name(Dwarf_Die *function)
{
    const char *linked = text_of(function, DW_AT_linkage_name);

    return linked && strncmp(linked, "_Z", 2) == 0 ? readable_name(linked)
                                                   : text_of(function, DW_AT_name);
}

/* Moves `frame` out of an inlined function, to the place that called it. */
static void leave_inlined(source_frame *frame, Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    Dwarf_Word file, line;
    bool has_file =
        number_of(inlined, DW_AT_call_file, &file) && dwarf_getsrcfiles(unit, &files, NULL) == 0;

    frame->file = has_file ? dwarf_filesrc(files, file, NULL, NULL) : NULL;
    frame->line = number_of(inlined, DW_AT_call_line, &line) ? (unsigned)line : 0;
}

/* Finds the child of `parent` whose code has `address`, looking inside namespaces. */
static bool find_scope(Dwarf_Die *parent, Dwarf_Addr address,
                       Dwarf_Die *found) /* NOLINT(misc-no-recursion) */
{
    Dwarf_Die child;

    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_haspc(&child, address) > 0) {
            *found = child;
            return true;
        }
        if (dwarf_tag(&child) == DW_TAG_namespace && find_scope(&child, address, found))
            return true;
    }
    return false;
}

/* Adds a frame for each function that is inlined at `address`, and leaves the last in `frame`. */
static void add_inlined(source_stack *stack, source_frame *frame, Dwarf_Die *unit,
                        Dwarf_Addr address)
{
    Dwarf_Die *scopes = NULL, scope = *unit;
    size_t count = 0;

    while (find_scope(&scope, address, &scope))
        ARRAY_APPEND(scopes, count, scope);
    while (count--) {
        source_frame inner = *frame;

        inner.function = function_name(&scopes[count]);
        inner.is_inlined = dwarf_tag(&scopes[count]) == DW_TAG_inlined_subroutine;
        if (inner.is_inlined) {
            ARRAY_APPEND(stack->frames, stack->count, inner);
            leave_inlined(frame, unit, &scopes[count]);
        } else if (dwarf_tag(&scopes[count]) == DW_TAG_subprogram) {
            frame->function = inner.function;
        }
    }
    free(scopes);
}

static void add_source(source_stack *stack, source_frame *frame, const module *code)
{
    Dwarf_Addr address = frame->offset + code->bias, bias;
    Dwarf_Die *unit = find_unit(code->elf, address, &bias);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    int line;

    if (row && dwarf_lineno(row, &line) == 0) {
        frame->file = dwarf_linesrc(row, NULL, NULL);
        frame->line = (unsigned)line;
    }
    if (unit)
        add_inlined(stack, frame, unit, address - bias);

    /* A C++ symbol says more than the bare name that a static function has in the debugging data.
     */
    const char *name = symbol_around(code, address);
    if (name && (!frame->function || strncmp(name, "_Z", 2) == 0))
        frame->function = readable_name(name);
}

typedef struct described_frame {
    tinge_found_frame place; /* first, since it is the key */
    source_stack sources;
} described_frame;

static int compare_places(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(tinge_found_frame));
}

static const char *const allocator_names[TINGE_ALLOCATORS] = {
    [TINGE_BY_MALLOC] = "malloc",
    [TINGE_BY_CALLOC] = "calloc",
    [TINGE_BY_REALLOC] = "realloc",
    [TINGE_BY_REALLOCARRAY] = "reallocarray",
    [TINGE_BY_MEMALIGN] = "memalign",
    [TINGE_BY_ALIGNED_ALLOC] = "aligned_alloc",
    [TINGE_BY_POSIX_MEMALIGN] = "posix_memalign",
    [TINGE_BY_VALLOC] = "valloc",
    [TINGE_BY_PVALLOC] = "pvalloc",
    [TINGE_BY_NEW] = "operator new(unsigned long)",
    [TINGE_BY_NEW_ARRAY] = "operator new[](unsigned long)",
    [TINGE_BY_GC_MALLOC] = "GC_malloc",
};

const source_stack *symbols_describe_frame(tinge_found_frame place)
{
    static void *known;
    described_frame **earlier = tfind(&place, &known, compare_places);

    if (earlier)
        return &(*earlier)->sources;

    described_frame *entry = array_resize(NULL, 1, sizeof *entry);
    source_frame frame = { .offset = place.offset };
    *entry = (described_frame){ .place = place };
    if (place.module == TINGE_ALLOCATOR_MODULE && place.offset < TINGE_ALLOCATORS) {
        frame = (source_frame){ .function = allocator_names[place.offset], .is_allocator = true };
    } else if (place.module && place.module <= module_count) {
        module *code = &modules[place.module - 1];

        frame.module = code->path;
        if (!code->was_opened)
            open_module(code);
        if (code->elf)
            add_source(&entry->sources, &frame, code);
    }
    ARRAY_APPEND(entry->sources.frames, entry->sources.count, frame);
    if (!tsearch(entry, &known, compare_places))
        errx(EXIT_FAILURE, "out of memory");
    return &entry->sources;
}

source_stack symbols_describe(const tinge_found_stack *stack)
{
    source_stack all = { 0 };

    for (size_t i = 0; i < stack->count; i++) {
        const source_stack *sources = symbols_describe_frame(stack->frames[i]);

        for (size_t k = 0; k < sources->count; k++)
            ARRAY_APPEND(all.frames, all.count, sources->frames[k]);
    }
    return all;
}
