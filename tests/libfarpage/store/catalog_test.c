/* A reader that stalls in the middle of a copy, while the writer takes the bytes away. */

#include "base/clock.h"
#include "base/units.h"
#include "store/stripe/catalog.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static struct catalog catalog;
static uint32_t stripe;
static uint8_t local[PAGE_BYTES] = {1, 2, 3};
static uint8_t *landing;
static pthread_t writer;
static _Atomic bool is_dropped;
static bool dropped_early, late_reader_copied;

static void *drop(void *unused)
{
    catalog_drop_local(&catalog, stripe);
    is_dropped = true;
    return unused;
}

static void stall(int signal)
{
    (void)signal;
    pthread_create(&writer, NULL, drop, NULL);
    while (catalog_is_local(&catalog, stripe))
        clock_sleep(MILLISECOND);
    clock_sleep(20 * MILLISECOND);
    dropped_early = is_dropped;
    uint8_t byte;
    late_reader_copied =
        catalog_copy_local(&catalog, (struct location){.stripe = stripe, .length = 1}, &byte);
    mprotect(landing, PAGE_BYTES, PROT_READ | PROT_WRITE);
}

Test(catalog, a_drop_waits_for_a_copy_and_admits_no_more, .timeout = 60)
{
    cr_assert_eq(catalog_init(&catalog, 1), 0);
    stripe = catalog_new_stripe(&catalog, &(struct place){0}, local);
    landing = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stall}, NULL);
    cr_assert(catalog_copy_local(
        &catalog, (struct location){.stripe = stripe, .length = PAGE_BYTES}, landing));
    pthread_join(writer, NULL);
    cr_assert_not(dropped_early);
    cr_assert_not(late_reader_copied);
    cr_assert_arr_eq(landing, local, PAGE_BYTES);
}
