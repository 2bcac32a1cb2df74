/* outside.c: slots that hold the addresses of static and malloc'd objects. */
#include <stdlib.h>
#include <tingegc.h>

typedef struct module {
    const char *name;
    tinge_ref globals;
} module;

static module builtins = { .name = "builtins" };

static module *new_module(tinge_thread *t, const char *name)
{
    module *made = calloc(1, sizeof *made);

    if (made) {
        made->name = name;
        tinge_root_add(t, &made->globals); /* Tinge does not look inside what it does not own */
    }
    return made;
}

static void free_module(tinge_thread *t, module *unused)
{
    tinge_root_remove(t, &unused->globals);
    free(unused);
}

static void set_imports(tinge_thread *t, tinge_ref imports[2], module *own)
{
    tinge_store(t, &imports[0], &builtins);
    tinge_store(t, &imports[1], own);
}

#include "recipe.h"

int main(void)
{
    tinge_thread *t = start();
    module *own = new_module(t, "own");
    tinge_ref *imports = tinge_alloc_refs(t, 2);

    TINGE_FRAME(t, imports);
    set_imports(t, imports, own);
    tinge_store(t, &own->globals, new_number(t, 7));
    tinge_handle *globals = watch(t, tinge_load(t, &own->globals));
    uintptr_t before = place_of(t, imports);
    CHECK_SURVIVES(t, globals, tinge_load(t, &own->globals));
    CHECK_MOVED(t, imports, before);
    CHECK(tinge_load(t, &imports[0]) == &builtins && tinge_load(t, &imports[1]) == own);

    free_module(t, own);
    CHECK(dies(t, globals));
}
