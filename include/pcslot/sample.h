#ifndef PCSLOT_SAMPLE_H
#define PCSLOT_SAMPLE_H

#include <pcslot/base.h>

#endif
