#include "net/wire/pool_key.h"

#include "base/log.h"
#include "base/text.h"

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
#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REMEDY "copy the pool's key file again, or make one with `farpage keygen`"

enum {
    MAX_VERSION_DIGITS = 9,
    KEY_DIGITS = 2 * POOL_KEY_BYTES,
};

/* Each has room for one character too many, which shows that the word is too long. */
struct words {
    char label[sizeof LABEL + 1];
    char version[MAX_VERSION_DIGITS + 2];
    char digits[KEY_DIGITS + 2];
    char excess;
};

static int parse_words(const struct words *words, struct pool_key *key, struct error *error)
{
    size_t version_digits = strspn(words->version, DIGITS);
    if (strcmp(words->label, LABEL) != 0 || version_digits == 0 || words->version[version_digits] ||
        version_digits > MAX_VERSION_DIGITS)
        return error_set(error, -EINVAL, "that is not a farpage key file; " REMEDY);
    if (strcmp(words->version, VERSION) != 0)
        return error_set(error, -EPROTONOSUPPORT,
                         "that key file has version %s, and this farpage reads version " VERSION
                         "; install the release that wrote it",
                         words->version);
    if (strspn(words->digits, DIGITS "abcdefABCDEF") != KEY_DIGITS || words->digits[KEY_DIGITS])
        return error_set(error, -EINVAL,
                         "the key is damaged: it is not %d hexadecimal digits; " REMEDY,
                         KEY_DIGITS);
    if (words->excess)
        return error_set(error, -EINVAL, "there is more in it than one key; " REMEDY);
    for (size_t i = 0; i < POOL_KEY_BYTES; i++) {
        const char pair[] = {words->digits[2 * i], words->digits[2 * i + 1], '\0'};
        key->bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return 0;
}

int pool_key_parse(const char *text, size_t length, struct pool_key *key, struct error *error)
{
    if (memchr(text, '\0', length))
        return error_set(error, -EINVAL, "the file is UTF-16 or binary; save it as UTF-8");
    char *copy = strndup(text, length);
    if (!copy)
        return out_of_memory(error);
    for (char *comment = copy; (comment = strchr(comment, '#'));)
        memset(comment, ' ', strcspn(comment, "\r\n"));

    struct words words = {0};
    sscanf(copy + (starts_with(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0),
           "%12s %10s %65s %c", words.label, words.version, words.digits, &words.excess);
    int status = parse_words(&words, key, error);
    explicit_bzero(&words, sizeof words);
    explicit_bzero(copy, length);
    free(copy);
    return status;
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
