#include "linked/cycle/space.h"

const tinge_space *tinge_active_space;
