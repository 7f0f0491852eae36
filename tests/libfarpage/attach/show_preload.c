/* Prints LD_PRELOAD. It is linked to ask for a loader with musl's name. */

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    const char *list = getenv("LD_PRELOAD");
    return puts(list ? list : "none") < 0;
}
