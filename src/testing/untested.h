/* untested.h: saying at exit that a run which was meant to test the program ran no cycle. */
#ifndef TINGE_TESTING_UNTESTED_H
#define TINGE_TESTING_UNTESTED_H

/* For each linked heap as it starts, and for each of its cycles. */
void tinge_untested_note_start(void);
void tinge_untested_note_cycle(void);

#endif
