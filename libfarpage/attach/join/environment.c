#include "attach/join/environment.h"

#include "attach/join/text.h"
#include "base/text.h"
#include "contract/ticket.h"

#include <string.h>

/* One of the loader's variables, and the item that it must have. */
struct list {
    const char *prefix; /* "NAME=" */
    const char *separators;
    const char *value;
    const char *item; /* May be NULL. */
    size_t item_length;
    bool drops_other_shims;
};

/* The loader takes the last of a name. */
static const char *find_last(char *const *environment, const char *prefix)
{
    const char *value = "";
    for (; *environment; environment++)
        if (starts_with(*environment, prefix))
            value = *environment + strlen(prefix);
    return value;
}

static bool is_shim(const char *item, size_t length)
{
    const char *slash = memrchr(item, '/', length);
    const char *name = slash ? slash + 1 : item;
    return (size_t)(item + length - name) == strlen(SHIM_NAME) && starts_with(name, SHIM_NAME);
}

static size_t room_for(const struct list *list)
{
    return strlen(list->prefix) + strlen(list->value) + list->item_length + sizeof ":";
}

/* False if the list is right as it is. `entry` becomes empty if nothing is left of it. */
static bool rewrite(const struct list *list, char *entry)
{
    char *const start = stpcpy(entry, list->prefix);
    char *end = start;
    bool has_item = false;
    bool changed = false;
    for (const char *at = list->value; *at;) {
        size_t length = strcspn(at, list->separators);
        size_t with_separator = length + (at[length] != '\0');
        bool is_item =
            list->item && length == list->item_length && memcmp(at, list->item, length) == 0;
        bool is_dropped = !is_item && list->drops_other_shims && is_shim(at, length);
        if (!is_dropped)
            end = mempcpy(end, at, with_separator);
        else if (length == with_separator && end > start)
            end--;
        has_item |= is_item;
        changed |= is_dropped;
        at += with_separator;
    }
    /* Last, so that other preloaded libraries' calls pass through the shim as the program's do. */
    if (list->item && !has_item) {
        if (end > start)
            *end++ = ':';
        end = mempcpy(end, list->item, list->item_length);
        changed = true;
    }
    *(end > start ? end : entry) = '\0';
    return changed;
}

static void ask_for_shim(const char *shim, struct list *preload, struct list *search)
{
    preload->item = shim;
    /* LD_PRELOAD cannot hold a space, but the search path can. */
    if (strchr(shim, ' ')) {
        preload->item = strrchr(shim, '/') + 1;
        search->item = shim;
        search->item_length = (size_t)(preload->item - 1 - shim);
    }
    preload->item_length = strlen(preload->item);
}

int environment_adapt(char *const given[], const struct job_marks *marks, enum program_kind kind,
                      environment_user *use, const void *context)
{
    char *const *entries = given ? given : (char *const[]){NULL};
    bool leaves = kind == PROGRAM_SCHEDULER || kind == PROGRAM_CONTAINER || kind == PROGRAM_OUTSIDE;
    bool gets_shim = kind == PROGRAM_PAGED || kind == PROGRAM_UNPAGED;
    bool has_ticket = text_find_variable(entries, TICKET_VARIABLE);
    bool gets_ticket = !leaves && !has_ticket && kind != PROGRAM_PRIVILEGED;

    struct list preload = {
        .prefix = "LD_PRELOAD=",
        .separators = ": ",
        .value = find_last(entries, "LD_PRELOAD="),
        .drops_other_shims = leaves || gets_shim || kind == PROGRAM_WITHOUT_SHIM,
    };
    struct list search = {
        .prefix = "LD_LIBRARY_PATH=",
        .separators = ":;",
        .value = find_last(entries, "LD_LIBRARY_PATH="),
    };
    if (gets_shim)
        ask_for_shim(marks->shim, &preload, &search);
    char preload_entry[room_for(&preload)];
    char search_entry[search.item ? room_for(&search) : 1];
    bool new_preload = rewrite(&preload, preload_entry);
    bool new_search = search.item && rewrite(&search, search_entry);
    if (!new_preload && !new_search && !gets_ticket && !(leaves && has_ticket))
        return use(given, context);

    char *environment[text_count(entries) + 4];
    char **next = environment;
    for (; *entries; entries++)
        if (!(new_preload && starts_with(*entries, preload.prefix)) &&
            !(new_search && starts_with(*entries, search.prefix)) &&
            !(leaves && starts_with(*entries, TICKET_VARIABLE "=")))
            *next++ = *entries;
    if (new_preload && preload_entry[0])
        *next++ = preload_entry;
    if (new_search)
        *next++ = search_entry;
    if (gets_ticket)
        *next++ = (char *)marks->ticket_entry;
    *next = NULL;
    return use(environment, context);
}
