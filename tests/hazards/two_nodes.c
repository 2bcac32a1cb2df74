/* two_nodes.c: linked with the preloaded library's objects and --wrap, this makes a library that
 * reads its topology under the working directory. */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
void __real_tinge_numa_init_from_files(const char *root);
void __wrap_tinge_numa_init_from_files(const char *root);

void __wrap_tinge_numa_init_from_files(const char *root)
{
    (void)root;
    __real_tinge_numa_init_from_files(".");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
