#include "net/wire/pool_key.h"

#include "base/log.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define LABEL "farpage-key"
#define VERSION "1"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REMEDY "copy the pool's key file again, or make one with `farpage keygen`"

enum {
    MAX_VERSION_DIGITS = 9,
    KEY_DIGITS = 2 * POOL_KEY_BYTES,
};

struct span {
    const char *start;
    const char *end;
};

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

/* Takes the next word from `rest`, passing over blanks and comments. At the end it is empty. */
static struct span take_word(struct span *rest)
{
    const char *at = rest->start;
    for (bool in_comment = false; at < rest->end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
        if (!in_comment && !isspace((unsigned char)*at))
            break;
    }
    struct span word = {at, at};
    while (word.end < rest->end && *word.end != '#' && !isspace((unsigned char)*word.end))
        word.end++;
    rest->start = word.end;
    return word;
}

static bool spells(struct span word, const char *text)
{
    return length_of(word) == strlen(text) && memcmp(word.start, text, strlen(text)) == 0;
}

static bool consists_of(struct span word, int (*is_of_kind)(int))
{
    for (const char *at = word.start; at < word.end; at++) {
        if (!is_of_kind((unsigned char)*at))
            return false;
    }
    return length_of(word) > 0;
}

int pool_key_parse(const char *text, size_t length, struct pool_key *key, struct error *error)
{
    struct span rest = {text, text + length};
    const size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    if (length >= mark_bytes && memcmp(text, BYTE_ORDER_MARK, mark_bytes) == 0)
        rest.start += mark_bytes;

    if (memchr(text, '\0', length))
        return error_set(error, -EINVAL, "the file is UTF-16 or binary; save it as UTF-8");

    struct span label = take_word(&rest);
    struct span version = take_word(&rest);
    if (!spells(label, LABEL) || !consists_of(version, isdigit) ||
        length_of(version) > MAX_VERSION_DIGITS)
        return error_set(error, -EINVAL, "that is not a farpage key file; " REMEDY);
    if (!spells(version, VERSION))
        return error_set(error, -EPROTONOSUPPORT,
                         "that key file has version %.*s, and this farpage reads version " VERSION
                         "; install the release that wrote it",
                         (int)length_of(version), version.start);

    struct span digits = take_word(&rest);
    if (length_of(digits) != KEY_DIGITS || !consists_of(digits, isxdigit))
        return error_set(error, -EINVAL,
                         "the key is damaged: it is not %d hexadecimal digits; " REMEDY,
                         KEY_DIGITS);
    if (length_of(take_word(&rest)) > 0)
        return error_set(error, -EINVAL, "there is more in it than one key; " REMEDY);
    for (size_t i = 0; i < POOL_KEY_BYTES; i++) {
        const char pair[] = {digits.start[2 * i], digits.start[2 * i + 1], '\0'};
        key->bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return 0;
}

/* Returns how many bytes it read. */
static ssize_t read_file(const char *path, char *text, size_t capacity, struct stat *facts)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0)
        return -errno;
    size_t length = 0;
    ssize_t count = fstat(file, facts);
    while (count >= 0 && (count = read(file, text + length, capacity - length)) > 0)
        length += (size_t)count;
    ssize_t result = count < 0 ? -errno : (ssize_t)length;
    close(file);
    return result;
}

int pool_key_load(const char *path, struct pool_key *key, struct error *error)
{
    char text[MAX_KEY_FILE_BYTES + 1] = "";
    struct stat facts = {0};
    ssize_t length = read_file(path, text, sizeof text, &facts);
    int status;
    if (length < 0)
        status = error_set(error, (int)length, "cannot read it (%s); %s", strerror((int)-length),
                           length == -EACCES ? "ask its owner for access, or for a copy" : REMEDY);
    else if (length > MAX_KEY_FILE_BYTES)
        status = error_set(error, -EFBIG, "that is too long for a farpage key file; " REMEDY);
    else
        status = pool_key_parse(text, (size_t)length, key, error);
    explicit_bzero(text, sizeof text);
    if (status < 0)
        return error_set(error, status, "--key-file '%.400s': %s", path, error->text);

    if (S_ISREG(facts.st_mode) && (facts.st_mode & (S_IROTH | S_IWOTH)))
        log_line(LOG_WARN,
                 "key file '%s' is open to every user of this machine; run `chmod o=` on it", path);
    return 0;
}

int pool_key_receive(int stream, struct pool_key *key, struct error *error)
{
    char text[MAX_KEY_FILE_BYTES] = "";
    size_t length = 0;
    bool complete = false;
    while (!complete && length < sizeof text && read(stream, text + length, 1) == 1)
        complete = text[length++] == '\n' && pool_key_parse(text, length, key, error) == 0;
    int status = pool_key_parse(text, length, key, error);
    explicit_bzero(text, sizeof text);
    return status;
}

int pool_key_write(int file, const struct pool_key *key)
{
    char digits[KEY_DIGITS + 1];
    for (size_t i = 0; i < POOL_KEY_BYTES; i++)
        sprintf(digits + 2 * i, "%02x", key->bytes[i]);
    int written =
        dprintf(file,
                "# Whoever can read this key can use and drain the pool's servers.\n" LABEL
                " " VERSION " %s\n",
                digits);
    return written < 0 ? -errno : 0;
}

int pool_key_write_new(int file, struct pool_key *key)
{
    if (fchmod(file, S_IRUSR | S_IWUSR) != 0 || getentropy(key, sizeof *key) != 0)
        return -errno;
    return pool_key_write(file, key) < 0 || fsync(file) != 0 ? -errno : 0;
}

static int create_key_file(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return -errno;
    struct pool_key key;
    int status = pool_key_write_new(file, &key);
    close(file);
    if (status < 0)
        unlink(path);
    return status;
}

int pool_key_generate(const char *path, struct error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int status = create_key_file(path);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status == -EEXIST)
        return error_set(error, status,
                         "'%.400s' exists, and a key is never overwritten; name a new file", path);
    if (status < 0)
        return error_set(
            error, status,
            "cannot write '%.400s' (%s); name a file in a directory that you may write to", path,
            strerror(-status));
    return 0;
}
