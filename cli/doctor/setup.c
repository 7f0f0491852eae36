/* The settings and the key, as the pager would read them. */

#include "checks.h"

#include "base/shell_word.h"
#include "base/units.h"
#include "settings/table.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Nobody waits half a minute for a diagnosis. */
#define DEFAULT_TIMEOUT (2 * SECOND)

/* Each is judged in an environment of its own, so that each gets a line of its own. */
static void report_unknown_variables(void)
{
    char **all = environ;
    for (char **entry = all; entry && *entry; entry++) {
        char *alone[] = {*entry, NULL};
        environ = alone;
        settings_warn_of_unknown_variables();
        environ = all;
        const char *warning = findings_take_log_line();
        if (!warning)
            continue;
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        findings_add("settings", VERDICT_WARNING, "%s", warning);
        findings_fix(NULL, "unset %s", shell_word(name).text);
    }
}

/* Every refusal begins with the flag. */
static const struct option_spec *setting_blamed_by(const struct error *error)
{
    const char *flag = error->text + strlen("--");
    for (size_t i = 0; i < settings_count; i++) {
        size_t length = strlen(settings_table[i].flag);
        if (strncmp(flag, settings_table[i].flag, length) == 0 && flag[length] == ' ')
            return &settings_table[i];
    }
    abort();
}

void check_settings(const char *const *inherited, struct settings *settings)
{
    struct error error;
    bool has_lost_servers = false;
    while (settings_load(settings, &error) < 0) {
        const struct option_spec *setting = setting_blamed_by(&error);
        bool is_flag = getenv(setting->variable) != inherited[setting - settings_table];
        unsetenv(setting->variable);
        if (has_lost_servers && strcmp(setting->flag, "redundancy") == 0)
            continue;
        has_lost_servers |= strcmp(setting->flag, "servers") == 0;
        findings_add("settings", VERDICT_FAILURE, "%s", error.text);
        if (is_flag)
            findings_fix(NULL, "farpage run --help | grep -A2 -e '--%s '", setting->flag);
        else
            findings_fix(NULL, "unset %s", setting->variable);
    }
    report_unknown_variables();
    if (findings_count(VERDICT_FAILURE) + findings_count(VERDICT_WARNING) == 0)
        findings_add("settings", VERDICT_OK, "all are valid");

    if (!option_getenv("FARPAGE_SERVER_TIMEOUT"))
        settings->connect_timeout = DEFAULT_TIMEOUT;
}

bool check_key(const char *path, struct pool_key *key)
{
    struct error error;
    if (pool_key_load(path, key, &error) < 0) {
        findings_add("key", VERDICT_FAILURE, "%s", error.text);
        if (access(path, F_OK) != 0)
            findings_fix(NULL, "farpage keygen %s", shell_word(path).text);
        else if (access(path, R_OK) != 0)
            findings_fix(NULL, "sudo setfacl -m u:%u:r %s", geteuid(), shell_word(path).text);
        else
            findings_fix(NULL, "farpage keygen %s.new", shell_word(path).text);
        return false;
    }
    const char *warning = findings_take_log_line();
    if (warning) {
        findings_add("key", VERDICT_WARNING, "%s", warning);
        findings_fix(NULL, "chmod o= %s", shell_word(path).text);
    } else {
        findings_add("key", VERDICT_OK, "'%s' holds a key", path);
    }
    return true;
}
