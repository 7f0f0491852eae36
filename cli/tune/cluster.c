#include "cluster.h"

#include "base/units.h"

static double seconds_over(const struct speed_test_result *reading, const struct sample *totals)
{
    /* One more, so that a job which fetched nothing goes by latency. */
    return ((double)totals->demand_fetches + 1) * (double)reading->latency / SECOND +
           (double)totals->pages_fetched * PAGE_BYTES / (double)reading->read_rate +
           (double)totals->pages_written * PAGE_BYTES / (double)reading->write_rate;
}

/* A transport that the user has named is kept. */
static int measure_server(const struct settings *settings, struct address address,
                          const struct sample *totals, struct cluster *cluster,
                          struct speed_test_result *best, struct error *error)
{
    int status = speed_test_server(settings, &address, best, error);
    if (status < 0 || address.transport != TRANSPORT_AUTO || best->transport != TRANSPORT_RDMA)
        return status;

    struct speed_test_result over_tcp;
    address.transport = TRANSPORT_TCP;
    status = speed_test_server(settings, &address, &over_tcp, error);
    if (status == 0 && seconds_over(&over_tcp, totals) < seconds_over(best, totals))
        *best = over_tcp;
    cluster->compared++;
    return status;
}

int cluster_measure(const struct settings *settings, const struct sample *totals,
                    struct cluster *cluster, struct error *error)
{
    *cluster = (struct cluster){.count = settings->servers.count};
    char *end = cluster->list;
    for (size_t i = 0; i < cluster->count; i++) {
        const struct address *address = &settings->servers.items[i];
        struct speed_test_result reading;
        int status = measure_server(settings, *address, totals, cluster, &reading, error);
        if (status < 0)
            return status;

        char name[ADDRESS_TEXT_BYTES];
        end += sprintf(end, "%s%s://%s", i > 0 ? "," : "", transport_name(reading.transport),
                       address_format(address, name));
        cluster->over_rdma += reading.transport == TRANSPORT_RDMA;
        cluster->latency += (double)reading.latency / (double)cluster->count;
        cluster->read_rate += (double)reading.read_rate / (double)cluster->count;
        cluster->write_rate += (double)reading.write_rate / (double)cluster->count;
        cluster->free_bytes += reading.free_bytes;
    }
    return 0;
}
