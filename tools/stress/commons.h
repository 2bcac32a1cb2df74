/* commons.h: objects that all threads of the crew race on, with a model that needs no lock. */
#ifndef TINGE_STRESS_COMMONS_H
#define TINGE_STRESS_COMMONS_H

#include "crew.h"

/* One thread's view of the commons. */
typedef struct visitor visitor;

/* The whole crew calls these two together. Leaving audits the commons and drops them. */
visitor *commons_join(actor *self, size_t budget_bytes);
void commons_leave(actor *self, visitor *own);

void commons_run(actor *self, visitor *own, unsigned steps);

#endif
