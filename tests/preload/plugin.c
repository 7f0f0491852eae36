/* Loaded with RTLD_DEEPBIND. */

#include <stdlib.h>

__attribute__((visibility("default"))) void *plugin_resize(void *block, size_t bytes);

void *plugin_resize(void *block, size_t bytes)
{
    if (bytes > 0)
        return realloc(block, bytes);
    free(block);
    return NULL;
}
