#pragma once

/* An option is declared once, as a row of a table, which parsing, help and completion all read. */

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_OPTION_ITEMS = 32,
    OPTION_SYNTAX_BYTES = 256,
};

enum option_type {
    OPTION_CUSTOM,   /* `parse` reads it. */
    OPTION_EXPORTED, /* The flag only sets `variable`, for whoever reads that. */
    OPTION_SWITCH,   /* A bool that the bare flag sets. */
    OPTION_ON_OFF,   /* A bool whose flag takes on or off. */
    OPTION_TEXT,     /* A pointer to the text. */
    /* The rest fill an integer of any width, or a struct option_list from items with commas. */
    OPTION_CHOICE, /* The index of one of `words`. */
    OPTION_COUNT,
    OPTION_SIZE,
    OPTION_DURATION,
};

struct option_list {
    uint64_t items[MAX_OPTION_ITEMS];
    size_t count;
};

/* A table ends with a row that has no flag. */
struct option_spec {
    const char *flag; /* "local-memory" */
    /* As in "SIZE" or "DIR|none". Completion offers the lower-case words, and FILE and DIR. */
    const char *argument;
    const char *help;
    const char *default_value;   /* Parsed like a user's value. */
    const char *default_help;    /* What happens where no value can say it. */
    const char *variable;        /* The flag wins over it, and an empty one counts as unset. */
    const char *shared_variable; /* Another program's, which counts if `variable` is unset. */
    char short_flag;
    bool repeats; /* Every use is parsed, and not just the last. */

    enum option_type type;
    const char *const *words; /* Ends with NULL. They also stand in for a missing `argument`. */
    uint64_t least;
    uint64_t most;      /* 0: no limit. */
    const char *advice; /* For a value that is empty or out of range, in place of the usual. */

    /* Set by INTO(). Without it, the field is the whole target. */
    size_t offset;
    size_t size;
    bool is_list;

    /* A message of theirs is put after the flag and the value, unless it begins with the flag. */
    int (*parse)(const char *text, void *field, struct error *error);
    int (*finish)(void *target, struct error *error); /* Runs once the value is stored. */
};

#define INTO(tag, member)                                                                      \
    .offset = offsetof(struct tag, member), .size = sizeof(typeof(((struct tag *)0)->member)), \
    .is_list = _Generic(((struct tag *)0)->member, struct option_list                          \
                        : true, default                                                        \
                        : false)

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Parses `text` into `target`. A refusal begins with `source`, such as "--grace", and the text. */
int option_apply(const struct option_spec *option, const char *source, const char *text,
                 void *target, struct error *error);

/* What stands for the value, as in "SIZE" or "on|off". Empty for a switch. */
const char *option_syntax(const struct option_spec *option, char text[OPTION_SYNTAX_BYTES]);

/* Writes the words with `separator` between them, but `last` before the last. Returns `text`. */
const char *option_join_words(const char *const *words, const char *separator, const char *last,
                              char text[OPTION_SYNTAX_BYTES]);

/* The index of the word, in any case and between any spaces, or -ENOENT. */
int option_find_word(const char *const *words, const char *text);

/* The value of a variable. NULL if it is unset or empty, or `variable` is NULL. */
const char *option_getenv(const char *variable);

/* Whether "VARIABLE=value" is of a variable in the table. */
bool option_table_knows(const struct option_spec *table, const char *assignment);
