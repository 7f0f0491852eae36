#include "contract/ticket.h"

#include <stddef.h>
#include <string.h>

static const char digits[] = "0123456789abcdef";

static char *put_hex(char *text, const void *data, size_t length)
{
    for (const uint8_t *byte = data; length > 0; byte++, length--) {
        *text++ = digits[*byte >> 4];
        *text++ = digits[*byte & 15];
    }
    *text = '\0';
    return text;
}

void ticket_format(const struct ticket *ticket, char entry[TICKET_ENTRY_BYTES])
{
    put_hex(stpcpy(entry, TICKET_VARIABLE "="), ticket, sizeof *ticket);
}

bool ticket_parse(const char *value, struct ticket *ticket)
{
    if (strlen(value) != 2 * sizeof *ticket || strspn(value, digits) != 2 * sizeof *ticket)
        return false;
    uint8_t *bytes = (uint8_t *)ticket;
    for (size_t i = 0; i < sizeof *ticket; i++, value += 2)
        bytes[i] = (uint8_t)((strchr(digits, value[0]) - digits) << 4 |
                             (strchr(digits, value[1]) - digits));
    return ticket->version == CONTRACT_VERSION;
}

socklen_t ticket_address(const struct ticket *ticket, struct sockaddr_un *address)
{
    static const char prefix[] = "\0farpage-";
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, prefix, sizeof prefix);
    char *end = put_hex(address->sun_path + sizeof prefix - 1, &ticket->socket_name,
                        sizeof ticket->socket_name);
    return (socklen_t)(end - (char *)address);
}

bool secret_equal(const struct secret *a, const struct secret *b)
{
    return ((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1])) == 0;
}
