/* event.pml: tinge_event, of src/base/futex.c. A waiter reads the sequence, tests its condition,
 * and sleeps until the sequence differs. One bit for each waiter says whether it does.
 *
 * No wait times out here, so a lost wake-up shows as a deadlock. */
#define event_read(event, me) event = event & ~(1 << (me))
#define event_wait(event, me) (event & (1 << (me)))
#define event_signal(event) event = 255
