#include "flags.h"

#include "settings/settings.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

enum {
    FIRST_SETTING = 256,
    FIRST_OWN_FLAG = 512,
};

static const struct setting *setting_for(int option)
{
    for (size_t i = 0; i < settings_count; i++)
        if (option == FIRST_SETTING + (int)i || (option && option == settings_table[i].short_flag))
            return &settings_table[i];
    return NULL;
}

static int check_value(int option, const char *flag, const char *argument, struct error *error)
{
    /* An empty variable means "unset", but an empty flag is a script's mistake. */
    if (option == ':' || optarg[0] == '\0')
        return error_set(error, -EINVAL, "--%s '' needs a value: give it as --%s %s", flag, flag,
                         argument);
    return 0;
}

int flags_export_with(int argc, char **argv, struct own_flag *own, size_t own_count,
                      struct error *error)
{
    struct option options[settings_count + own_count + 2];
    struct option *next = options;
    char short_options[2 * settings_count + sizeof "+:h"];
    int length = sprintf(short_options, "+:h");
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        *next++ = (struct option){setting->flag, required_argument, NULL, FIRST_SETTING + (int)i};
        if (setting->short_flag)
            length += sprintf(short_options + length, "%c:", setting->short_flag);
    }
    for (size_t i = 0; i < own_count; i++)
        *next++ = (struct option){own[i].flag, own[i].argument ? required_argument : no_argument,
                                  NULL, FIRST_OWN_FLAG + (int)i};
    *next++ = (struct option){"help", no_argument, NULL, 'h'};
    *next = (struct option){0};

    for (int option, index = 1;
         (option = getopt_long(argc, argv, short_options, options, NULL)) >= 0; index = optind) {
        if (option == 'h')
            return 0;
        int meant = option == ':' ? optopt : option;
        const struct setting *setting = setting_for(meant);
        size_t own_index = (size_t)(meant - FIRST_OWN_FLAG);
        if (setting) {
            if (check_value(option, setting->flag, setting->argument, error) < 0)
                return -EINVAL;
            setenv(setting->variable, optarg, 1);
        } else if (own && own_index < own_count) {
            struct own_flag *flag = &own[own_index];
            if (flag->argument && check_value(option, flag->flag, flag->argument, error) < 0)
                return -EINVAL;
            flag->value = flag->argument ? optarg : "";
        } else {
            return error_set(error, -EINVAL, "unknown flag '%s': see `farpage %s --help`",
                             argv[index], argv[0]);
        }
    }
    int status = address_list_capture_variable(error);
    return status < 0 ? status : optind;
}

int flags_export(int argc, char **argv, struct error *error)
{
    return flags_export_with(argc, argv, NULL, 0, error);
}
