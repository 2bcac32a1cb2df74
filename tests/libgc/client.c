/* client.c: prints the file that GC_malloc came from. */
#include <dlfcn.h>
#include <gc/gc.h>
#include <stdio.h>

int main(void)
{
    Dl_info found;

    GC_INIT();
    if (!GC_MALLOC(100) || !dladdr(dlsym(RTLD_DEFAULT, "GC_malloc"), &found))
        return 1;
    GC_gcollect();
    puts(found.dli_fname);
    return 0;
}
