#ifndef PCSLOT_EVENTS_H
#define PCSLOT_EVENTS_H

#include <pcslot/base.h>

#endif
