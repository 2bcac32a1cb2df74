/* plugin.c: a library whose variables hold pointers. */
void *plugin_slots[1024];
_Thread_local void *plugin_local_slots[1024];
