#include "job/footprint/footprint.h"

void footprint_open(struct job *job)
{
    (void)job;
}

void footprint_close(void)
{
}
