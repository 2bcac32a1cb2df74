/* filler.c: a library that takes some of the static TLS that the loader keeps for dlopen. */
_Thread_local char filler[64] __attribute__((tls_model("initial-exec")));

char *find_filler(void);

char *find_filler(void)
{
    return filler;
}
