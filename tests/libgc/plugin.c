/* plugin.c: a library whose variables hold pointers. */
void *plugin_slots[1024];
