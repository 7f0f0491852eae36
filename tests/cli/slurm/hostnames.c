/* Prints the hosts of a server list, as `scontrol show hostnames` does. */

#include "settings/address.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static struct address_list list;
    struct error error = {"usage: hostnames LIST"};
    if (argc != 2 || address_list_parse(argv[1], &list, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < list.count; i++)
        puts(list.items[i].host);
    return EXIT_SUCCESS;
}
