/* program.h: whether the dynamic loader will preload a library into a program. */
#ifndef TINGE_TOOLS_PROGRAM_H
#define TINGE_TOOLS_PROGRAM_H

/* Why it will not, as a sentence without its full stop, which the caller frees; or NULL if nothing
 * is seen to stand in the way. For a script, the question is about its interpreter. */
char *program_obstacle(const char *path);

#endif
