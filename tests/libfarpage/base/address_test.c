#include "base/units.h"
#include "scratch.h"
#include "seeded.h"
#include "settings/address.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(servers, .init = scratch_enter, .fini = scratch_leave);

static struct address_list parsed(const char *text)
{
    struct address_list list;
    struct error error;
    int status = address_list_parse(text, &list, &error);
    cr_assert_eq(status, 0, "'%s': %s", text, error.text);
    return list;
}

/* `expected` has `TRANSPORT HOST:PORT;` for each server. */
static void expect_servers(const char *text, const char *expected)
{
    struct address_list list = parsed(text);
    char actual[4096] = "";
    for (size_t i = 0; i < list.count; i++) {
        char address[ADDRESS_TEXT_BYTES];
        snprintf(strchr(actual, '\0'), sizeof actual - strlen(actual), "%s %s;",
                 transport_name(list.items[i].transport), address_format(&list.items[i], address));
    }
    cr_assert_str_eq(actual, expected, "'%s' gave '%s', not '%s'", text, actual, expected);
}

static void expect_refusal(const char *text, const char *advice)
{
    struct address_list list;
    struct error error = {""};
    cr_expect_lt(address_list_parse(text, &list, &error), 0, "'%s'", text);
    cr_expect_not_null(strstr(error.text, advice), "'%s': %s", text, error.text);
}

Test(servers, take_the_spellings_people_use)
{
    expect_servers("node7", "auto node7:7407;");
    expect_servers("node7,node8:7000", "auto node7:7407;auto node8:7000;");
    expect_servers(" node7 ,  node8 ", "auto node7:7407;auto node8:7407;");
    expect_servers("node7\nnode8\n", "auto node7:7407;auto node8:7407;");
    expect_servers("tcp://127.0.0.1:1, RDMA://node8/", "tcp 127.0.0.1:1;rdma node8:7407;");
    expect_servers("[::1]:7000, [::1], rdma://[fe80::1%ib0]:9",
                   "auto [::1]:7000;auto [::1]:7407;rdma [fe80::1%ib0]:9;");
    expect_servers("::1", "auto [::1]:7407;");
}

Test(servers, mistakes_get_their_remedy)
{
    expect_refusal(" ", "no server is named");
    expect_refusal("node7,,node8", "extra comma");
    expect_refusal("node7 node8", "commas between servers");
    expect_refusal("node7;node8", "commas between servers");
    expect_refusal("http://node7", "tcp:// or rdma://");
    expect_refusal("node7:", "the port must be");
    expect_refusal("node7:65536", "the port must be");
    expect_refusal("node7:0", "port 0");
    expect_refusal(":7000", "host is missing");
    expect_refusal("7407", "HOST:PORT");
    expect_refusal("::1:7000", "[::1]:7000");
    expect_refusal("[::1", "such as [::1]:7407");
    expect_refusal("node7,tcp://NODE7:7407", "listed twice");
}

Test(servers, take_ranges_as_slurm_writes_them)
{
    expect_servers("node[08-10]", "auto node08:7407;auto node09:7407;auto node10:7407;");
    expect_servers("n[9-10, 007]:1", "auto n9:1;auto n10:1;auto n007:1;");
    expect_servers("rdma://r[1-2]n[01,04]-ib:1",
                   "rdma r1n01-ib:1;rdma r1n04-ib:1;rdma r2n01-ib:1;rdma r2n04-ib:1;");
    expect_servers("a[1,2]:1,[::1]:[5-6],10.0.0.[7]:1,b:1",
                   "auto a1:1;auto a2:1;auto [::1]:5;auto [::1]:6;auto 10.0.0.7:1;auto b:1;");
    scratch_write("pool", "n[1,3]:1 # n[4-5]\r\nm[2]:1");
    expect_servers("@pool", "auto n1:1;auto n3:1;auto m2:1;");
    cr_expect_eq(parsed("r[1-8]n[1-8]").count, MAX_SERVERS);
}

Test(servers, a_bad_range_gets_its_remedy)
{
    expect_refusal("node[12-07]", "server 'node[12-07]': the range runs backward; write 07-12");
    const char *malformed[] = {
        "n[",      "n[]",    "n[1-3",    "n[1-3,m", "n[1-]", "n[-1]",   "n[a-c]",
        "n[1,,2]", "n[[1]]", "n[1-2-3]", "n[1 2]",  "n[+1]", "n[1..3]", "n[18446744073709551617]"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        expect_refusal(malformed[i], "such as node[1-3,7]");
    expect_refusal("n[1-3,2]", "n2 is listed twice");
    expect_refusal("n[1-65]", "at most 64");
    expect_refusal("n[1-40],m[1-40]", "at most 64");
    expect_refusal("n[0-999999999999999999]", "at most 64");
    /* The product is 2 to the 64th. */
    expect_refusal("r[1-4294967296]n[1-4294967296]", "at most 64");
}

Test(servers, any_ranges_are_refused_with_a_reason_or_give_plain_names)
{
    const char *pieces[] = {"n", "n[", "[", "]", "1", "09", "-", ",", ":", " ", "[2-3]", "::1"};
    struct seeded seeded = {{6}};
    for (int round = 0; round < 10 * PROPERTY_ROUNDS; round++) {
        char text[128] = "";
        for (uint64_t left = seeded_below(&seeded, 10); left > 0; left--)
            snprintf(strchr(text, '\0'), 8, "%s", SEEDED_PICK(&seeded, pieces));
        struct address_list list;
        struct error error = {""};
        if (address_list_parse(text, &list, &error) < 0) {
            cr_assert_str_not_empty(error.text, "'%s'", text);
            continue;
        }
        for (size_t i = 0; i < list.count; i++)
            cr_assert_null(strpbrk(list.items[i].host, "[], "), "'%s'", text);
    }
}

Test(servers, have_a_limit_in_number_and_in_length)
{
    char text[1024] = "";
    for (int i = 0; i < MAX_SERVERS; i++)
        sprintf(strchr(text, '\0'), "node%d\n", i);
    cr_expect_eq(parsed(text).count, MAX_SERVERS);
    snprintf(strchr(text, '\0'), 16, "another");
    expect_refusal(text, "at most 64");

    memset(text, 'a', HOST_BYTES);
    text[HOST_BYTES] = '\0';
    expect_refusal(text, "at most 255");
    cr_expect_str_eq(parsed(text + 1).items[0].host, text + 1);
}

Test(servers, a_file_may_have_comments_blank_lines_and_any_line_ends)
{
    scratch_write("my pool", "\xef\xbb\xbf# rack 1\r\n\r\n node7 # big\r\nnode8:1, node9\rnode10");
    expect_servers("@my pool", "auto node7:7407;auto node8:1;auto node9:7407;auto node10:7407;");
}

Test(servers, a_bad_file_is_refused_with_the_line)
{
    scratch_write("pool", "# rack 1\r\nnode7\r\nnode8:x\r\n");
    expect_refusal("@pool", "line 3: server 'node8:x'");
    scratch_write("pool", "# nothing\n");
    expect_refusal("@pool", "no server is named");
    scratch_write_bytes("pool", "\xff\xfen\0007\0", 6);
    expect_refusal("@pool", "UTF-8");
    expect_refusal("@missing", "No such file");
    expect_refusal("@.", "Is a directory");
    expect_refusal("@/dev/zero", "over 4 MiB");
}

static void expect_file(const char *content, const char *expected)
{
    scratch_write("hosts", content);
    expect_servers("@hosts", expected);
}

static void expect_file_refusal(const char *content, const char *advice)
{
    scratch_write("hosts", content);
    expect_refusal("@hosts", advice);
}

Test(servers, a_file_may_be_written_for_mpi_or_by_grid_engine)
{
    const char *files[] = {
        "a slots=4 max_slots=8\nb\tmax-slots=2 # big\n",
        "  me@a slots = 4\r\nfirst.last@b slots= 4 cpu =2\r\n",
        "a binding=user:0,2 ifhn=a-ib\nb user=me\n",
        "a 4 all.q@a UNDEFINED\nb 16 long.q@b.example 0,0:0,1\n",
        "a, b slots=2\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        expect_file(files[i], "auto a:7407;auto b:7407;");
    expect_file("a:4\nme@[::1]:5 slots=1\nrdma://n[1, 3 - 3] slots=2\nm[1, 2 ]",
                "auto a:4;auto [::1]:5;rdma n1:7407;rdma n3:7407;auto m1:7407;auto m2:7407;");
}

Test(servers, what_is_ignored_in_a_file_hides_no_host_or_port)
{
    expect_file_refusal("a\nb 7000\n", "line 2: the 7000 could be a port or a count of slots");
    expect_file_refusal("a 4 b 4\n", "HOST:4 or HOST slots=4");
    expect_file_refusal("a slots=4 b slots=4\n", "KEY=VALUE at 'b slots=4'");
    expect_file_refusal("a slots=4,b slots=4\n", "a line of its own");
    expect_file_refusal("a slots=4 port=2222\n", "write HOST:PORT");
    expect_file_refusal("a b slots=4\n", "commas between servers");
    expect_file_refusal("a\nslots=4\n", "line 2");
    expect_file_refusal("me@\n", "host is missing");
    expect_refusal("a slots=4", "no spaces");
}

Test(servers, repeats_in_a_file_count_once)
{
    expect_file("b\nb\na\nB:7407\nb:1\na\n", "auto b:7407;auto a:7407;auto b:1;");
    expect_file_refusal("a\nrdma://a\n",
                        "line 2: server 'rdma://a': a is listed with two transports");

    FILE *file = fopen("nodes", "w");
    cr_assert_not_null(file);
    for (int line = 0; line < MAX_SERVERS * 512; line++)
        fprintf(file, "compute-%02d.rack.cluster.university.example\n", line / 512);
    fclose(file);
    cr_expect_eq(parsed("@nodes").count, MAX_SERVERS);
}

Test(servers, a_pipe_is_read_once_and_becomes_text)
{
    /* A socket, as ssh may give, since that cannot be opened by its path. */
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    dprintf(ends[1], "n[1-2] slots=2\nn1\nrdma://[fe80::1%%ib0]:9\n");
    close(ends[1]);
    char name[32];
    snprintf(name, sizeof name, "@/dev/fd/%d", ends[0]);
    expect_refusal(name, "name a file");

    char room[ADDRESS_LIST_TEXT_BYTES];
    struct error error;
    const char *text = name;
    cr_assert_eq(address_list_capture(&text, room, &error), 0, "%s", error.text);
    cr_expect_str_eq(text, "n1:7407,n2:7407,rdma://[fe80::1%ib0]:9");
    text = name;
    cr_expect_lt(address_list_capture(&text, room, &error), 0);
    cr_expect_not_null(strstr(error.text, "read already"), "%s", error.text);

    text = "@hosts";
    cr_expect_eq(address_list_capture(&text, room, &error), 0);
    cr_expect_str_eq(text, "@hosts");
    cr_assert_eq(mkfifo("fifo", 0600), 0);
    expect_refusal("@fifo", "name a file");
}

Test(servers, any_list_in_any_spelling_keeps_its_servers_in_order)
{
    const char *hosts[] = {"node7", "a-b.example", "127.0.0.1", "[::1]", "[fe80::1%eth0]"};
    const char *schemes[] = {"", "tcp://", "rdma://"};
    const char *commas[] = {",", ", ", " ,\t"};
    const char *line_ends[] = {"\n", "\r\n", "\r\n\r\n", " # a, b\n", "\n#\n\t", ", "};
    struct seeded seeded = {{4}};
    for (int round = 0; round < PROPERTY_ROUNDS / 10; round++) {
        char list[1024] = "";
        char file[1024] = "";
        char expected[1024] = "";
        for (int left = (int)seeded_below(&seeded, 8); left >= 0; left--) {
            enum transport transport = (enum transport)seeded_below(&seeded, COUNT_OF(schemes));
            char server[40];
            snprintf(server, sizeof server, "%s:%d", SEEDED_PICK(&seeded, hosts),
                     1 + left + 8 * (int)seeded_below(&seeded, 8191));
            snprintf(strchr(expected, '\0'), 64, "%s %s;", transport_name(transport), server);
            snprintf(strchr(list, '\0'), 64, "%s%s%s", schemes[transport], server,
                     left ? SEEDED_PICK(&seeded, commas) : "");
            snprintf(strchr(file, '\0'), 64, "%s%s%s", schemes[transport], server,
                     left ? SEEDED_PICK(&seeded, line_ends) : "");
        }
        expect_servers(list, expected);
        scratch_write("pool", file);
        expect_servers("@pool", expected);
    }
}

Test(servers, any_text_is_refused_with_a_reason_or_prints_as_it_parses)
{
    const char *pieces[] = {"a", "1", ":", "::", "[", "]", ".", "%", " ", "/", "tcp://", "70000"};
    struct seeded seeded = {{5}};
    for (int round = 0; round < 10 * PROPERTY_ROUNDS; round++) {
        char text[128] = "";
        for (uint64_t left = seeded_below(&seeded, 8); left > 0; left--)
            snprintf(strchr(text, '\0'), 16, "%s", SEEDED_PICK(&seeded, pieces));
        struct address first;
        struct address second;
        struct error error = {""};
        char printed[ADDRESS_TEXT_BYTES];
        if (address_parse(text, &first, &error) < 0) {
            cr_assert_str_not_empty(error.text, "'%s'", text);
            continue;
        }
        cr_assert_eq(address_parse(address_format(&first, printed), &second, &error), 0, "'%s'",
                     text);
        cr_assert(strcmp(first.host, second.host) == 0 && first.port == second.port, "'%s'", text);
    }
}
