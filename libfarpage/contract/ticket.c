#include "contract/ticket.h"

#include "base/text.h"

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

void ticket_name(const struct ticket *ticket, char name[TICKET_NAME_BYTES])
{
    put_hex(name, &ticket->socket_name, sizeof ticket->socket_name);
}

void ticket_member_file_name(const struct ticket *ticket, char name[MEMBER_FILE_NAME_BYTES])
{
    char *end = stpcpy(name, MEMBER_FILE_PREFIX);
    ticket_name(ticket, end);
    for (size_t i = 0; i < TICKET_OUTER_JOBS && ticket->outer_names[i]; i++)
        put_hex(strchr(end, '\0'), &ticket->outer_names[i], sizeof ticket->outer_names[i]);
}

void ticket_nest(struct ticket *ticket, const char *outer)
{
    struct ticket parsed;
    memset(ticket->outer_names, 0, sizeof ticket->outer_names);
    if (!outer || !ticket_parse(outer, &parsed))
        return;
    ticket->outer_names[0] = parsed.socket_name;
    memcpy(ticket->outer_names + 1, parsed.outer_names,
           sizeof parsed.outer_names - sizeof parsed.outer_names[0]);
}

/* 0 for a variable that is none of a job's settings. */
static uint16_t digest_of(const char *entry)
{
    if (!starts_with(entry, "FARPAGE_") || starts_with(entry, "FARPAGE_INTERNAL_") ||
        starts_with(entry, "FARPAGE_MEMSERVER_"))
        return 0;
    uint32_t digest = 0;
    for (; *entry; entry++)
        digest = (digest ^ (uint8_t)*entry) * UINT32_C(16777619);
    return (uint16_t)(digest % UINT16_MAX + 1);
}

void ticket_note_settings(struct ticket *ticket, char *const *environment)
{
    memset(ticket->settings, 0, sizeof ticket->settings);
    for (size_t count = 0; *environment && count < TICKET_SETTINGS; environment++)
        if (digest_of(*environment))
            ticket->settings[count++] = digest_of(*environment);
}

const char *ticket_find_other_setting(const struct ticket *ticket, char *const *environment)
{
    for (; *environment; environment++) {
        uint16_t digest = digest_of(*environment);
        bool known = digest == 0;
        for (size_t i = 0; i < TICKET_SETTINGS && !known; i++)
            known = ticket->settings[i] == digest;
        if (!known)
            return *environment;
    }
    return NULL;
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

socklen_t footprint_address(const struct ticket *ticket, struct sockaddr_un *address)
{
    static const char suffix[] = "-footprint";
    socklen_t length = ticket_address(ticket, address);
    memcpy((char *)address + length, suffix, sizeof suffix - 1);
    return length + (socklen_t)sizeof suffix - 1;
}
