// runtime/pmi.c between a client and a server that are both this test, for what no launcher here would send.
#undef NDEBUG
#include "runtime/pmi.h"

#include <arpa/inet.h>
#include <assert.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define TEXT(literal) literal, sizeof(literal) - 1
#define HEADER(size) "\0\0\0\0\0\0\0\x65\0\0\0" size "\0\0\0\0"
#define GREETING "\xff\xff\xff\xff\xff\xff\xff\xff\2\0\0\0\0\0\0\0\2\1"
#define START HEADER("\2") "\2\0"
#define ABORT HEADER("\6") "\2\1\2\x12\2\0"

struct ends {
    int client, server;
};

static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener, aborts[2];

// In place of the one in runtime/relay.c.
void relay_condemn(void)
{
    assert(write(aborts[1], "", 1) == 1);
}

static void passes(int from, int to, const char *bytes, size_t size)
{
    char got[256];
    assert(write(from, bytes, size) == (ssize_t)size);
    assert(recv(to, got, size, MSG_WAITALL) == (ssize_t)size && memcmp(got, bytes, size) == 0);
}

static void aborts_with(int status, struct ends ends, const char *bytes, size_t size)
{
    char byte;
    assert(write(ends.client, bytes, size) == (ssize_t)size && read(aborts[0], &byte, 1) == 1);
    assert(pmi_abort_status() == status && recv(ends.server, &byte, 1, MSG_DONTWAIT) < 0);
}

static struct ends call(uid_t user)
{
    setfsuid(user); // a socket's owner
    struct ends ends = {.client = socket(AF_INET, SOCK_STREAM, 0)};
    setfsuid(geteuid());
    assert(connect(ends.client, (struct sockaddr *)&address, sizeof address) == 0);
    ends.server = accept(listener, NULL, NULL);
    passes(ends.client, ends.server, TEXT(GREETING));
    passes(ends.server, ends.client, TEXT("welcome"));
    return ends;
}

static void test_pmix(void)
{
    char byte;
    struct ends ends = call(geteuid());
    passes(ends.client, ends.server, TEXT(START));
    assert(pmi_unfinished());
    // An abort's bytes within another message, which comes in two pieces.
    passes(ends.client, ends.server, TEXT(HEADER("\x26") "\2\2..............")); // 16 and 22 bytes
    passes(ends.client, ends.server, TEXT(ABORT HEADER("\0") HEADER("\2") "\2\5"));
    assert(!pmi_unfinished());
    close(ends.client);
    assert(read(ends.server, &byte, 1) == 0);

    ends = call(geteuid()); // with a header that is cut
    passes(ends.client, ends.server, TEXT(START "\0\0\0"));
    passes(ends.client, ends.server, TEXT(ABORT));
    assert(!pmi_unfinished());

    if (geteuid() == 0) {
        ends = call(65534);
        passes(ends.client, ends.server, TEXT(START ABORT));
    }
    assert(!pmi_unfinished() && pmi_abort_status() == -1);

    aborts_with(9, call(geteuid()), TEXT(ABORT));
    aborts_with(200, call(geteuid()), TEXT(HEADER("\7") "\2\1\2\x90\7\2\0"));
    aborts_with(255, call(geteuid()), TEXT(HEADER("\x0d") "\0\0\0\1\1\0\0\0\1\xff\xff\xff\xff")); // PMIx 3
}

static struct ends inherit(void)
{
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pmi_stand_between(pair[0]) == 0);
    return (struct ends){pair[0], pair[1]};
}

static void test_pmi(void)
{
    assert(pmi_stand_between(aborts[0]) < 0);
    struct ends ends = inherit();
    passes(ends.client, ends.server, TEXT("cmd=init pmi_version=1 pmi_subversion=1\n"));
    passes(ends.client, ends.server, TEXT("cmd=put key=cmd=abort exitcode=3\n"));
    assert(pmi_unfinished());
    passes(ends.client, ends.server, TEXT("cmd=finalize\n"));
    assert(!pmi_unfinished());
    aborts_with(254, ends, TEXT("cmd=abort exitcode=-2\n"));
    aborts_with(1, inherit(), TEXT("23    cmd=abort;isworld=TRUE;"));
}

int main(void)
{
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    assert(pipe(aborts) == 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    assert(listen(listener, 1) == 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    address.sin_port = htons((uint16_t)pmi_listen_for("127.0.0.1", ntohs(address.sin_port)));
    test_pmix();
    test_pmi();
    return 0;
}
