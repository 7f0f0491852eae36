#include "screen.h"

#include "base/clock.h"
#include "base/units.h"
#include "layout.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <term.h>
#include <unistd.h>

/* Keys go unread for this long when a pager falls silent. */
#define PATIENCE (500 * MILLISECOND)
#define FIRST_INTERVAL (200 * MILLISECOND)

enum {
    CONTROL_L = 'L' & 0x1f
};

static volatile sig_atomic_t quitting;

static void quit(int number)
{
    (void)number;
    quitting = true;
}

/* Signals arrive only in ppoll(), so that none is missed. Returns the mask for that. */
static sigset_t defer_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t deferred;
    sigset_t usual;
    sigemptyset(&deferred);
    sigaddset(&deferred, SIGWINCH);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        sigaddset(&deferred, endings[i]);
        sigaction(endings[i], &(struct sigaction){.sa_handler = quit}, NULL);
    }
    sigprocmask(SIG_BLOCK, &deferred, &usual);
    return usual;
}

/* Returns the line to scroll to. */
static int obey(int key, int scrolled)
{
    switch (key) {
    case 'q':
    case 'Q':
        quitting = true;
        return scrolled;
    case CONTROL_L:
        clearok(curscr, true);
        return scrolled;
    case KEY_UP:
    case 'k':
        return scrolled - 1;
    case KEY_DOWN:
    case 'j':
        return scrolled + 1;
    case KEY_PPAGE:
        return scrolled - page_height();
    case KEY_NPAGE:
    case ' ':
        return scrolled + page_height();
    case KEY_HOME:
        return 0;
    case KEY_END:
        return INT_MAX;
    default:
        return scrolled;
    }
}

/* A terminal can go without a SIGHUP, and getch() does not tell that from silence. */
static void await_key(uint64_t longest, const sigset_t *mask)
{
    struct pollfd terminal[] = {{.fd = isatty(STDIN_FILENO) ? STDIN_FILENO : -1, .events = POLLIN},
                                {.fd = STDOUT_FILENO}};
    struct timespec timeout = clock_timespec(longest);
    ppoll(terminal, COUNT_OF(terminal), &timeout, mask);
    if ((terminal[0].revents | terminal[1].revents) & (POLLHUP | POLLERR))
        quitting = true;
}

static int watch(struct job_list *list, uint64_t interval, const sigset_t *mask,
                 struct error *error)
{
    int status = job_list_take(list, PATIENCE, error);
    clock_sleep(FIRST_INTERVAL);
    int scrolled = 0;
    for (uint64_t due = 0; status == 0 && !quitting;) {
        if (clock_now() >= due) {
            status = job_list_take(list, PATIENCE, error);
            due = clock_now() + interval;
        }
        scrolled = page_draw(list, scrolled);
        int key = getch();
        if (key == ERR)
            await_key(due - min_u64(due, clock_now()), mask);
        else
            scrolled = obey(key, scrolled);
    }
    return status;
}

/* newterm() would accept a terminal that cannot move its cursor. */
static bool terminal_can_draw(void)
{
    int why_not;
    if (setupterm(NULL, STDOUT_FILENO, &why_not) != OK)
        return false;
    bool can_move = cursor_address != NULL;
    del_curterm(cur_term);
    return can_move;
}

int screen_run(struct job_list *list, uint64_t interval, struct error *error)
{
    /* Input that is no terminal's may be the rest of a script. */
    if (!isatty(STDIN_FILENO) && !freopen("/dev/null", "r", stdin))
        return error_set(error, -errno, "cannot open /dev/null: mount /dev");
    setlocale(LC_CTYPE, "");
    sigset_t mask = defer_signals();
    SCREEN *screen = terminal_can_draw() ? newterm(NULL, stdout, stdin) : NULL;
    const char *type = getenv("TERM");
    if (!screen)
        return error_set(error, -ENOTTY,
                         "cannot draw on a terminal of type '%.200s': set TERM, or get a plain "
                         "table with `farpage top | cat`",
                         type ? type : "");

    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(100);
    curs_set(0);
    page_choose_colours();
    int status = watch(list, interval, &mask, error);
    endwin();
    delscreen(screen);
    return status;
}
