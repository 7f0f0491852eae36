#include "holder.h"

char *library_array(void)
{
    static char array[STATIC_BYTES];
    return array;
}
