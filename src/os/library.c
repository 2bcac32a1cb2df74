#include "os/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

void *tinge_library_keep(void)
{
    static const char inside = 0;
    struct link_map *module = NULL;
    Dl_info info;

    if (!dladdr1(&inside, &info, (void **)&module, RTLD_DL_LINKMAP) || !module->l_name[0])
        return NULL;

    /* Naming it would make the linker warn of every static program. */
    __typeof__(dlopen) *load = __extension__(__typeof__(dlopen) *) dlsym(RTLD_DEFAULT, "dlopen");
    return load ? load(module->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

int tinge_library_release(void *reference)
{
    return reference ? dlclose(reference) : 0;
}
