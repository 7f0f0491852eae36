/* The status is 0 if a heap has the counter that the argument names. */
#include <err.h>
#include <farpage.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: heap-statistic NAME");

    const char *settings[] = {"local-memory=16M", "spill-dir=none", NULL};
    farpage_heap *heap;
    if (farpage_heap_open(settings, &heap) < 0)
        errx(2, "%s", farpage_last_error());

    uint64_t value;
    int result = farpage_heap_statistic(heap, argv[1], &value);
    farpage_heap_close(heap);
    return result < 0;
}
