# Builds the interpreter against an installed Tinge. MODE is COLORED, PLAIN or FIXED.
MODE = COLORED
CFLAGS = -O2 -g
SOURCES = $(filter-out prelude.c,$(wildcard *.c))
TINGE = $(shell pkg-config --cflags --libs tingegc)

scheme: $(SOURCES) prelude.c scheme.h value.h
	$(CC) $(CFLAGS) -D_GNU_SOURCE -DTINGE_MODE_$(MODE) $(filter %.c,$^) $(LDFLAGS) $(TINGE) -lm -o $@

prelude.c: prelude.scm
	sh embed.sh $< >$@
