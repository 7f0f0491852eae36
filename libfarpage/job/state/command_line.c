#include "job/state/command_line.h"

#include "attach/join/launch.h"
#include "base/printable.h"
#include "base/shell_word.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

void command_read(pid_t starter, char command[COMMAND_BYTES])
{
    const char *first_word = getenv(FIRST_WORD_VARIABLE);
    long skipped = first_word ? strtol(first_word, NULL, 10) : 0;
    const char *path = SHORT_TEXT("/proc/%d/cmdline", starter);

    char words[COMMAND_BYTES] = "";
    size_t length = 0;
    char *word = NULL;
    size_t size = 0;
    FILE *file = fopen(path, "re");
    while (file && length < sizeof words && getdelim(&word, &size, '\0', file) > 0) {
        if (skipped > 0)
            skipped--;
        else
            length += (size_t)snprintf(words + length, sizeof words - length, "%s%s",
                                       length ? " " : "", shell_word(word).text);
    }
    free(word);
    if (file)
        fclose(file);
    /* The cut may have split a character. */
    printable_copy(command, COMMAND_BYTES, words);
}
