/* client.c: prints the file that GC_malloc came from. With the name of a function, it calls that.
 */
#include <dlfcn.h>
#include <gc/gc.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    Dl_info found;

    GC_INIT();
    if (!GC_MALLOC(100) || !dladdr(dlsym(RTLD_DEFAULT, "GC_malloc"), &found))
        return 1;
    GC_gcollect();
    puts(found.dli_fname);
    if (argc > 1) {
        void (*function)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, argv[1]);
        if (!function)
            return 1;
        function();
    }
    return 0;
}
