/* old_host.c: a process in which libtingegc.so.0 comes first. A name that it exports stands for it.
 */
#include <tingegc.h> /* its constructor must stop the program */

void tinge_declare_mode(tinge_mode mode, const char *file)
{
    (void)mode;
    (void)file;
}

int main(void)
{
    return 0;
}
