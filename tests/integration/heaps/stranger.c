/* stranger.c: a file with an encoding, for a module whose others have none. */
#define TINGE_POINTER_TAGS 0x0f
#include <tingegc.h>
