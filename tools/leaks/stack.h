/* stack.h: the stack of a linked program that Tinge is stopping: see src/testing/backtrace.c. */
#ifndef TINGE_TOOLS_LEAKS_STACK_H
#define TINGE_TOOLS_LEAKS_STACK_H

/* `words` has a module's path and an offset for each frame, and ends with NULL. */
void stack_print(char **words);

#endif
