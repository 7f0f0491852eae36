#include "flags.h"

#include "base/settings.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

enum {
    FIRST_SETTING = 256
};

static const struct setting *setting_for(int option)
{
    for (size_t i = 0; i < settings_count; i++)
        if (option == FIRST_SETTING + (int)i || (option && option == settings_table[i].short_flag))
            return &settings_table[i];
    return NULL;
}

int flags_export(int argc, char **argv, struct error *error)
{
    struct option options[settings_count + 2];
    char short_options[2 * settings_count + sizeof "+:h"];
    int length = sprintf(short_options, "+:h");
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        options[i] =
            (struct option){setting->flag, required_argument, NULL, FIRST_SETTING + (int)i};
        if (setting->short_flag)
            length += sprintf(short_options + length, "%c:", setting->short_flag);
    }
    options[settings_count] = (struct option){"help", no_argument, NULL, 'h'};
    options[settings_count + 1] = (struct option){0};

    for (int option, index = 1;
         (option = getopt_long(argc, argv, short_options, options, NULL)) >= 0; index = optind) {
        const struct setting *setting = setting_for(option == ':' ? optopt : option);
        if (option == 'h')
            return 0;
        if (!setting)
            return error_set(error, -EINVAL, "unknown flag '%s': see `farpage %s --help`",
                             argv[index], argv[0]);
        /* An empty variable means "unset", but an empty flag is a script's mistake. */
        if (option == ':' || optarg[0] == '\0')
            return error_set(error, -EINVAL, "--%s '' needs a value: give it as --%s %s",
                             setting->flag, setting->flag, setting->argument);
        setenv(setting->variable, optarg, 1);
    }
    return optind;
}
