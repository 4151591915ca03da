#include "pmi.h"

#include "background.h"
#include "relay.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE = 1 << 16, STACK = 4 * PIECE };
enum { PMIX_HEADER = 16, PMIX_SIZE_AT = 8, PMIX_START = 0, PMIX_ABORT = 1, PMIX_FINALIZE = 5 };

struct link {
    int client, server;
    void (*overhear)(struct link *link, const unsigned char *piece, size_t size); // NULL only passes on
    bool started, aborted;
    bool greeted; // PMIx: the handshake has passed
    size_t ahead; // PMIx: bytes until the next header
};

static atomic_int abort_status = -1, unfinished;
static atomic_int kept_open = -1; // the server's side of a client that has gone too early
static struct sockaddr_in pmix_server;

static void set_started(struct link *link, bool started)
{
    unfinished += started - link->started;
    link->started = started;
}

static void note_abort(struct link *link, long code)
{
    link->aborted = true;
    abort_status = (int)(code & 0xff);
    relay_condemn();
}

static bool begins(const void *piece, size_t size, const char *text)
{
    return size >= strlen(text) && memcmp(piece, text, strlen(text)) == 0;
}

// A client waits for each answer, so a piece is one command. PMI-2 puts six digits first, and has no code.
static void overhear_pmi(struct link *link, const unsigned char *piece, size_t size)
{
    static const char with_code[] = "cmd=abort exitcode=", finalize[] = "cmd=finalize";
    if (begins(piece, size, with_code))
        note_abort(link, strtol((const char *)piece + strlen(with_code), NULL, 10));
    else if (size > 6 && begins(piece + 6, size - 6, "cmd=abort;"))
        note_abort(link, 1);
    else if (begins(piece, size, "cmd=init "))
        set_started(link, true);
    else if (memmem(piece, size, finalize, strlen(finalize)))
        set_started(link, false);
}

// Each value follows the count 1. Integers take four bytes up to PMIx 3, and since then seven bits a byte
// with the sign in the lowest. A debugging build packs in another way, and is not understood.
static void overhear_command(struct link *link, const unsigned char *body, size_t size)
{
    bool wide = size > 4 && memcmp(body, "\0\0\0\1", 4) == 0;
    if (!wide && !(size > 1 && body[0] == 2))
        return;
    int command = body[wide ? 4 : 1];
    if (command == PMIX_START || command == PMIX_FINALIZE) {
        set_started(link, command == PMIX_START);
    } else if (command == PMIX_ABORT && wide && size > 12) {
        note_abort(link, body[12]);
    } else if (command == PMIX_ABORT && !wide && size > 4) {
        long folded = body[3] & 0x80 ? (body[3] & 0x7f) | body[4] << 7 : body[3];
        note_abort(link, folded & 1 ? ~(folded >> 1) : folded >> 1);
    }
}

static void overhear_pmix(struct link *link, const unsigned char *piece, size_t size)
{
    size_t at = link->ahead;
    while (at + PMIX_HEADER <= size) {
        uint32_t length;
        memcpy(&length, piece + at + PMIX_SIZE_AT, sizeof length);
        length = link->greeted ? ntohl(length) : length;
        at += PMIX_HEADER;
        if (length > size - at && size - at < PMIX_HEADER)
            break;
        if (link->greeted)
            overhear_command(link, piece + at, length < size - at ? length : size - at);
        link->greeted = true;
        link->ahead = at += length;
    }
    // A client writes a message at once. Should its start be cut all the same, claim nothing from here on.
    if (link->ahead < size) {
        set_started(link, false);
        link->overhear = NULL;
    }
    link->ahead -= size;
}

static void send_all(int socket, const unsigned char *piece, size_t size)
{
    for (ssize_t sent; size > 0 && (sent = send(socket, piece, size, MSG_NOSIGNAL)) > 0; size -= (size_t)sent)
        piece += sent;
}

static void *carry(void *argument)
{
    struct link *link = argument;
    struct pollfd ends[] = {{.fd = link->client, .events = POLLIN}, {.fd = link->server, .events = POLLIN}};
    unsigned char piece[PIECE + 1];
    while (TEMP_FAILURE_RETRY(poll(ends, 2, -1)) > 0) {
        bool from_client = ends[0].revents != 0;
        ssize_t size = read(ends[!from_client].fd, piece, PIECE);
        if (size <= 0)
            break;
        piece[size] = '\0';
        if (from_client && link->overhear)
            link->overhear(link, piece, (size_t)size);
        if (link->aborted)
            break;
        send_all(ends[from_client].fd, piece, (size_t)size);
    }
    if (!link->aborted) // else the client waits, as it would for the launcher, until it is killed
        close(link->client);
    if (link->started || link->aborted)
        kept_open = link->server;
    else
        close(link->server);
    free(link);
    return NULL;
}

static int start_thread(void *(*routine)(void *), const struct link *link)
{
    struct link *copy = malloc(sizeof *copy);
    if (!copy)
        return -ENOMEM;
    *copy = *link;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int status = background_start(&thread, &attributes, routine, copy);
    pthread_attr_destroy(&attributes);
    if (status < 0)
        free(copy);
    return status;
}

int pmi_stand_between(int descriptor)
{
    struct stat status;
    int pair[2];
    if (fstat(descriptor, &status) != 0 || !S_ISSOCK(status.st_mode))
        return -ENOTSOCK;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return -errno;
    int server = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    struct link link = {.client = pair[0], .server = server, .overhear = overhear_pmi};
    int result = server < 0 ? -errno : start_thread(carry, &link);
    if (result == 0) {
        dup2(pair[1], descriptor);
    } else {
        close(pair[0]);
        close(server);
    }
    close(pair[1]);
    return result;
}

// Anyone on the node can reach the port. The server checks who calls, but would come too late for an abort.
static bool comes_from_this_user(int client)
{
    struct sockaddr_in near = {0}, far = {0};
    getsockname(client, (struct sockaddr *)&near, &(socklen_t){sizeof near});
    getpeername(client, (struct sockaddr *)&far, &(socklen_t){sizeof far});
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 socket;
    } question = {
        {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP},
    };
    question.socket.id = (struct inet_diag_sockid){
        .idiag_sport = far.sin_port,
        .idiag_dport = near.sin_port,
        .idiag_src = {far.sin_addr.s_addr},
        .idiag_dst = {near.sin_addr.s_addr},
        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg socket;
    } answer;
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool known = kernel >= 0 && send(kernel, &question, sizeof question, 0) > 0 &&
                 recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer;
    close(kernel);
    // A socket that its owner has closed is said to be root's.
    return known && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           answer.socket.idiag_state == TCP_ESTABLISHED && answer.socket.idiag_uid == geteuid();
}

static void *admit_clients(void *argument)
{
    int listener = ((struct link *)argument)->client;
    free(argument);
    for (int client; (client = TEMP_FAILURE_RETRY(accept4(listener, NULL, NULL, SOCK_CLOEXEC))) >= 0;) {
        struct link link = {.client = client, .server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
        if (comes_from_this_user(client)) {
            link.overhear = overhear_pmix;
            // A script has gone on to another program, for which the other ranks would wait for ever.
            close(atomic_exchange(&kept_open, -1));
        }
        setsockopt(link.client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(link.server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (connect(link.server, (struct sockaddr *)&pmix_server, sizeof pmix_server) != 0 ||
            start_thread(carry, &link) != 0) {
            close(link.client);
            close(link.server);
        }
    }
    close(listener);
    return NULL;
}

int pmi_listen_for(const char *address, int port)
{
    pmix_server = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    if (inet_pton(AF_INET, address, &pmix_server.sin_addr) != 1)
        return -EINVAL;
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -errno;
    bool open = bind(listener, (struct sockaddr *)&own, sizeof own) == 0 &&
                listen(listener, SOMAXCONN) == 0 &&
                getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0;
    int result = open ? start_thread(admit_clients, &(struct link){.client = listener}) : -errno;
    if (result < 0)
        close(listener);
    return result < 0 ? result : ntohs(own.sin_port);
}

int pmi_abort_status(void)
{
    return abort_status;
}

bool pmi_unfinished(void)
{
    return unfinished > 0;
}
