// A loop is a set of instructions that all led to one another. Its head is where it was entered most, and its
// inner loops are those that remain without the back edges to that head. This holds for code that is entered
// in the middle, or laid out in any order.
#include "flow.h"

#include <string.h>

enum { MAX_DEPTH = 64 };

struct node {
    uint32_t group; // the set that it is in at present
    uint32_t number, lowest, next_edge;
    bool is_open, is_cut; // edges into a cut node are ignored
    uint64_t from_inside;
};

struct search {
    struct survey *survey;
    struct flow flow;
    struct node *nodes;
    uint32_t *path, *open, *finished;
    uint32_t groups, numbers, open_count, finished_count;
};

static bool stays_in(const struct search *search, const struct flow_edge *edge, uint32_t group)
{
    return search->nodes[edge->to].group == group && !search->nodes[edge->to].is_cut;
}

static void enter(struct search *search, uint32_t index)
{
    struct node *node = &search->nodes[index];
    node->number = node->lowest = ++search->numbers;
    node->next_edge = search->flow.first_edge[index];
    node->is_open = true;
    search->open[search->open_count++] = index;
}

static void close_group(struct search *search, uint32_t root)
{
    uint32_t group = ++search->groups, index;
    do {
        index = search->finished[search->finished_count++] = search->open[--search->open_count];
        search->nodes[index].is_open = false;
        search->nodes[index].group = group;
    } while (index != root);
}

// Tarjan's search for strongly connected components, without recursion. Each becomes a new group.
static void search_from(struct search *search, uint32_t root, uint32_t group)
{
    uint32_t depth = 0;
    enter(search, search->path[depth++] = root);
    while (depth) {
        uint32_t index = search->path[depth - 1];
        struct node *node = &search->nodes[index];
        if (node->next_edge < search->flow.first_edge[index + 1]) {
            const struct flow_edge *edge = &search->flow.edges[node->next_edge++];
            const struct node *next = &search->nodes[edge->to];
            if (stays_in(search, edge, group) && !next->number)
                enter(search, search->path[depth++] = edge->to);
            else if (stays_in(search, edge, group) && next->is_open && next->number < node->lowest)
                node->lowest = next->number;
            continue;
        }
        if (node->lowest == node->number)
            close_group(search, index);
        if (--depth && node->lowest < search->nodes[search->path[depth - 1]].lowest)
            search->nodes[search->path[depth - 1]].lowest = node->lowest;
    }
}

struct cycle {
    const uint32_t *members;
    uint32_t count, group;
    uint32_t head, hub; // the latter is 0 if it has none
    uint64_t entries;
};

static void find_head(struct search *search, struct cycle *cycle)
{
    for (uint32_t i = 0; i < cycle->count; i++)
        search->nodes[cycle->members[i]].from_inside = 0;
    for (uint32_t i = 0; i < cycle->count; i++)
        EACH_EDGE(&search->flow, cycle->members[i], edge)
            if (stays_in(search, edge, cycle->group))
                search->nodes[edge->to].from_inside += edge->count;
    uint64_t most = 0;
    cycle->head = cycle->members[0];
    for (uint32_t i = 0; i < cycle->count; i++) {
        uint32_t index = cycle->members[i];
        uint64_t passes = search->flow.passes[index], inside = search->nodes[index].from_inside;
        uint64_t entries = passes > inside ? passes - inside : 0;
        cycle->entries += entries;
        if (is_hub(search->survey, index)) {
            cycle->hub = index;
        } else if (entries > most) {
            most = entries;
            cycle->head = index;
        }
    }
    if (!most && cycle->hub)
        cycle->head = cycle->hub;
}

// Two switches in a row share their hub, and so look like a cycle. In a true one, something repeats: the
// head, or else a target of the hub, which then becomes the head.
static bool repeats(const struct search *search, struct cycle *cycle)
{
    if (cycle->head != cycle->hub && search->flow.passes[cycle->head] > cycle->entries)
        return true;
    cycle->head = cycle->hub;
    EACH_EDGE(&search->flow, cycle->hub, edge)
        if (stays_in(search, edge, cycle->group) && edge->count > cycle->entries)
            return true;
    return false;
}

static uint64_t exits_at(const struct search *search, const struct cycle *cycle, uint32_t index)
{
    uint64_t exits = 0;
    EACH_EDGE(&search->flow, index, edge)
        exits += search->nodes[edge->to].group == cycle->group ? 0 : edge->count;
    return exits;
}

static bool has_effect(const struct form *form)
{
    for (int i = 0; i < form->term_count && form->role != ROLE_CALL; i++)
        if ((form->terms[i] & 0xff) == KIND_stores || (form->terms[i] & 0xff) == KIND_fp_instructions)
            return true;
    return false;
}

// A loop that begins with its test passes its head once more than its body.
static uint64_t passes_without_body(const struct search *search, const struct cycle *cycle)
{
    const struct survey *survey = search->survey;
    for (uint32_t i = cycle->head; i < survey->count && 2 * (i - cycle->head + 1) <= cycle->count; i++) {
        const struct form *form = form_of(survey, i);
        if (search->nodes[i].group != cycle->group || has_effect(form) || form->role == ROLE_JUMP)
            break;
        if (form->role == ROLE_BRANCH)
            return search->flow.passes[i] == search->flow.passes[cycle->head] ? exits_at(search, cycle, i)
                                                                              : 0;
    }
    return 0;
}

enum { HAS_LINE = 1, GOES_BACK = 2, LEAVES = 4 };

// The best branch to name a loop by is one that either leaves it or goes back to its head.
static int test_rank(const struct search *search, const struct cycle *cycle, uint32_t index)
{
    bool goes_back = false, leaves = exits_at(search, cycle, index);
    EACH_EDGE(&search->flow, index, edge)
        goes_back |= edge->to == cycle->head;
    return LEAVES * leaves + GOES_BACK * goes_back + HAS_LINE * (search->survey->positions[index].line != 0);
}

static uint32_t add_loop(struct search *search, const struct cycle *cycle, uint32_t parent)
{
    struct survey *survey = search->survey;
    struct loop loop = {.parent = parent, .head = cycle->head};
    int best = -1;
    for (uint32_t i = 0; i < cycle->count; i++) {
        uint32_t index = cycle->members[i];
        if (is_hub(survey, index))
            continue;
        survey->positions[index].loop = survey->loops.count + 1;
        int rank = test_rank(search, cycle, index);
        if (rank > best ||
            (rank == best && exits_at(search, cycle, index) > exits_at(search, cycle, loop.test))) {
            best = rank;
            loop.test = index;
        }
    }
    if (is_hub(survey, cycle->head)) {
        loop.head = loop.test;
    } else {
        loop.entries = cycle->entries;
        bool ends_with_test = best >= LEAVES + GOES_BACK;
        loop.iterations =
            search->flow.passes[cycle->head] - (ends_with_test ? 0 : passes_without_body(search, cycle));
    }
    *(struct loop *)table_add(&survey->loops) = loop;
    return survey->loops.count;
}

static bool is_cycle(const struct search *search, const struct cycle *cycle)
{
    EACH_EDGE(&search->flow, cycle->members[0], edge)
        if (stays_in(search, edge, cycle->group))
            return true;
    return false;
}

// The members are one group. It reorders them so that each cycle among them is in one piece.
static void split(struct search *search, uint32_t *members, uint32_t count, uint32_t parent, int depth)
{
    uint32_t group = search->nodes[members[0]].group;
    search->finished_count = search->numbers = 0;
    for (uint32_t i = 0; i < count; i++)
        search->nodes[members[i]].number = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!search->nodes[members[i]].number)
            search_from(search, members[i], group);
    memcpy(members, search->finished, count * sizeof *members);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        struct cycle cycle = {.members = members + first, .group = search->nodes[members[first]].group};
        while (end < count && search->nodes[members[end]].group == cycle.group)
            end++;
        cycle.count = end - first;
        if (!is_cycle(search, &cycle))
            continue;
        find_head(search, &cycle);
        bool is_loop = !cycle.hub || repeats(search, &cycle);
        uint32_t loop = is_loop ? add_loop(search, &cycle, parent) : parent;
        search->nodes[cycle.head].is_cut = true;
        if (depth < MAX_DEPTH)
            split(search, members + first, cycle.count, loop, depth + 1);
    }
}

void find_loops(struct survey *survey)
{
    struct store *store = &survey->store;
    struct search search = {.survey = survey, .flow = trace_flow(survey)};
    uint32_t count = search.flow.node_count, *members = store_take(store, 4 * (size_t)count, sizeof *members);
    search.nodes = store_take(store, count, sizeof *search.nodes);
    search.path = members + count;
    search.open = search.path + count;
    search.finished = search.open + count;
    for (uint32_t i = 0; i < count; i++)
        members[i] = i;
    split(&search, members, count, 0, 1);
    for (uint32_t i = 0; i < survey->count; i++)
        survey->positions[i].loop = survey->positions[node_of(survey, i)].loop;
    void *used[] = {members, search.nodes, search.flow.edges, search.flow.first_edge, search.flow.passes};
    for (size_t i = 0; i < sizeof used / sizeof *used; i++)
        store_drop(store, used[i]);
}
