#include "testing/hold.h"

#include "testing/chaos.h"

TINGE_OF_HEAP tinge_holds tinge_hold_;

bool tinge_hold_stops(tinge_generation_id generation, tinge_hold_point point)
{
    tinge_chaos_point();
    if (tinge_hold.wanted[generation] != point)
        return false;
    if (atomic_exchange(&tinge_hold.reached[generation], point) != point)
        tinge_event_signal(&tinge_hold.changed);
    return true;
}
