#include "unaided/origins/sites.h"

#include "base/mix.h"
#include "base/sys.h"
#include "os/memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#define MOST_SITES (1U << 19)
#define MOST_MODULES (1U << 13)
#define BUCKETS (1U << 14)

typedef struct module {
    /* Release on storing pairs with acquire on loading, and brings the rest. */
    const struct link_map *_Atomic loaded; /* NULL before it is filled in, and once unloaded */
    void *start, *end, *frame_table;
} module;

static struct tables {
    /* They only hand out numbers. A reader that acquires one may read that far. */
    _Atomic uint32_t site_count, module_count;
    /* The release that adds a site pairs with the acquire in tinge_site_find(). */
    _Atomic uint32_t buckets[BUCKETS];
    module modules[MOST_MODULES + 1];
} * tables;

static tinge_growing_table sites, paths;

bool tinge_sites_share_a_module;

tinge_site *tinge_site_get(uint32_t number)
{
    return (tinge_site *)sites.start + number;
}

uint32_t tinge_site_count(void)
{
    return atomic_load_explicit(&tables->site_count, memory_order_acquire);
}

/* The next number, whose item in the table is then open; or 0. */
static uint32_t take_number(_Atomic uint32_t *count, uint32_t most, tinge_growing_table *table,
                            size_t item_bytes)
{
    uint32_t last = atomic_load_explicit(count, memory_order_relaxed);

    do {
        if (last == most || !tinge_meta_open(table, ((size_t)last + 2) * item_bytes))
            return 0;
    } while (!atomic_compare_exchange_weak_explicit(count, &last, last + 1, memory_order_release,
                                                    memory_order_relaxed));
    return last + 1;
}

static uint32_t take_site_number(void)
{
    return take_number(&tables->site_count, MOST_SITES, &sites, sizeof(tinge_site));
}

bool tinge_sites_init(void)
{
    tables = tinge_meta_map(sizeof *tables);
    if (!tables || !tinge_meta_reserve(&sites, (MOST_SITES + 1) * sizeof(tinge_site), false) ||
        !tinge_meta_reserve(&paths, (size_t)(MOST_MODULES + 1) * PATH_MAX, false))
        return false;
    for (tinge_allocator function = 0; function < TINGE_ALLOCATORS; function++) {
        if (!take_site_number())
            return false;
        *tinge_site_get(tinge_site_of(function)) = (tinge_site){ .module = TINGE_ALLOCATOR_MODULE,
                                                                 .offset = function,
                                                                 .is_described = true };
    }
    return true;
}

uint32_t tinge_module_count(void)
{
    return atomic_load_explicit(&tables->module_count, memory_order_acquire);
}

const char *tinge_module_path(uint32_t number)
{
    return paths.start + (size_t)number * PATH_MAX;
}

/* The program itself has no name, and the working directory may change before a report. */
static void write_path(char path[PATH_MAX], const char *name)
{
    size_t length = 0;

    if (!*name) {
        /* QEMU emulates only the first, which is gone once the main thread has ended. */
        if (TINGE_SYS(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX - 1) < 0)
            TINGE_SYS(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, PATH_MAX - 1);
        return;
    }
    if (*name != '/' && TINGE_SYS(SYS_getcwd, path, PATH_MAX - 1) > 0) {
        length = strlen(path);
        path[length++] = '/';
    }
    memcpy(path + length, name, strnlen(name, PATH_MAX - 1 - length));
}

static uint32_t find_module(const struct dl_find_object *object)
{
    for (uint32_t number = tinge_module_count(); number; number--)
        if (atomic_load_explicit(&tables->modules[number].loaded, memory_order_acquire) ==
            object->dlfo_link_map)
            return number;

    uint32_t number = take_number(&tables->module_count, MOST_MODULES, &paths, PATH_MAX);
    if (number) {
        write_path(paths.start + (size_t)number * PATH_MAX, object->dlfo_link_map->l_name);
        tables->modules[number].start = object->dlfo_map_start;
        tables->modules[number].end = object->dlfo_map_end;
        tables->modules[number].frame_table = object->dlfo_eh_frame;
        atomic_store_explicit(&tables->modules[number].loaded, object->dlfo_link_map,
                              memory_order_release);
    }
    return number;
}

/* The kernel gives no base when the loader is run as a command. */
static bool is_loader(const struct link_map *map)
{
    uintptr_t base = getauxval(AT_BASE);

    return map->l_addr == (base ? base : _r_debug.r_ldbase);
}

static bool is_own(const struct dl_find_object *object)
{
    return !tinge_sites_share_a_module && (uintptr_t)&sites >= (uintptr_t)object->dlfo_map_start &&
           (uintptr_t)&sites < (uintptr_t)object->dlfo_map_end;
}

/* A site with no module gets no rule, since nothing would tell of its unloading. */
static void describe(tinge_site *site, uintptr_t pc)
{
    struct dl_find_object object;

    atomic_store_explicit(&site->pc, pc, memory_order_relaxed);
    site->offset = pc;
    if (_dl_find_object((void *)pc, &object) != 0)
        return;
    site->module = find_module(&object);
    if (!site->module)
        return;
    site->offset = pc - object.dlfo_link_map->l_addr;
    site->rule = tinge_frame_rule_find(object.dlfo_eh_frame, pc);
    site->is_own = is_own(&object);
    site->is_in_loader = is_loader(object.dlfo_link_map);
}

static uint32_t add_site(_Atomic uint32_t *bucket, uintptr_t pc)
{
    uint32_t number = take_site_number();
    tinge_site *site = tinge_site_get(number);

    if (!number)
        return 0;
    describe(site, pc);
    atomic_store_explicit(&site->is_described, true, memory_order_release);
    while (!atomic_compare_exchange_weak_explicit(bucket, &site->next, number, memory_order_release,
                                                  memory_order_relaxed))
        continue;
    return number;
}

uint32_t tinge_site_find(uintptr_t pc)
{
    _Atomic uint32_t *bucket = &tables->buckets[tinge_mix(pc) % BUCKETS];

    for (uint32_t number = atomic_load_explicit(bucket, memory_order_acquire); number;
         number = tinge_site_get(number)->next)
        if (atomic_load_explicit(&tinge_site_get(number)->pc, memory_order_relaxed) == pc)
            return number;
    return add_site(bucket, pc);
}

static void drop_sites_of(uint32_t module_number)
{
    for (size_t i = 0; i < BUCKETS; i++)
        for (uint32_t number = atomic_load_explicit(&tables->buckets[i], memory_order_acquire);
             number; number = tinge_site_get(number)->next)
            if (tinge_site_get(number)->module == module_number)
                atomic_store_explicit(&tinge_site_get(number)->pc, 0, memory_order_relaxed);
}

/* Another may have taken its place. Its name cannot be read, since it may be closing meanwhile. */
static bool is_still_there(const module *known)
{
    struct dl_find_object object;

    return _dl_find_object(known->start, &object) == 0 && object.dlfo_map_start == known->start &&
           object.dlfo_map_end == known->end && object.dlfo_eh_frame == known->frame_table;
}

bool tinge_sites_drop_unloaded(void)
{
    bool dropped = false;

    for (uint32_t number = tinge_module_count(); number; number--) {
        module *known = &tables->modules[number];

        if (!atomic_load_explicit(&known->loaded, memory_order_acquire) || is_still_there(known))
            continue;
        drop_sites_of(number);
        atomic_store_explicit(&known->loaded, NULL, memory_order_release);
        dropped = true;
    }
    return dropped;
}
