/* trap.h: the handler that names a fault in a tortured heap's guards, and passes on any other. */
#ifndef TINGE_LINKED_CONTROL_TRAP_H
#define TINGE_LINKED_CONTROL_TRAP_H

/* Puts it in front of whatever handles SIGSEGV now, until the last heap that asked has ended. */
void tinge_trap_set(void);

#endif
