#include "flow.h"

#define NO_NODE UINT32_MAX

struct tracing {
    struct survey *survey;
    struct flow flow;
    struct table edges;
    uint64_t *explained; // by node: the passes that edges and direct calls account for
};

static uint32_t node_at(const struct survey *survey, uint64_t address)
{
    uint32_t place = place_from(survey, address);
    return place < survey->count && survey->places[place].address == address ? place : NO_NODE;
}

uint32_t node_of(const struct survey *survey, uint32_t place)
{
    uint64_t address = survey->places[place].address;
    return place && survey->places[place - 1].address == address ? place_from(survey, address) : place;
}

static uint32_t next_node(const struct survey *survey, uint32_t place)
{
    uint64_t end = end_of(survey, place);
    bool follows = place + 1 < survey->count && survey->places[place + 1].address == end;
    return follows ? place + 1 : node_at(survey, end);
}

static uint32_t hub_of(const struct survey *survey, uint32_t place)
{
    return survey->count + survey->positions[place].function;
}

static void connect(struct tracing *tracing, uint32_t from, uint32_t to, uint64_t count)
{
    if (!count || to == NO_NODE)
        return;
    *(struct flow_edge *)table_add(&tracing->edges) = (struct flow_edge){from, to, count};
    tracing->explained[to] += count;
}

static uint64_t unexplained(const struct tracing *tracing, uint32_t node)
{
    uint64_t passes = tracing->flow.passes[node];
    return passes > tracing->explained[node] ? passes - tracing->explained[node] : 0;
}

static void add_direct_edges(struct tracing *tracing, uint32_t i)
{
    const struct survey *survey = tracing->survey;
    const struct place *place = &survey->places[i];
    enum site_role role = form_of(survey, i)->role;
    uint64_t taken = role == ROLE_BRANCH ? place->taken : role == ROLE_JUMP ? place->executions : 0;
    uint32_t node = node_of(survey, i);
    tracing->flow.passes[node] += place->executions;
    if (taken)
        connect(tracing, node, node_at(survey, target_of(survey, i)), taken);
    if (role == ROLE_PLAIN || role == ROLE_BRANCH)
        connect(tracing, node, next_node(survey, i), place->executions - taken);
    if (role == ROLE_INDIRECT_JUMP)
        connect(tracing, node, hub_of(survey, i), place->executions);
    uint32_t callee = role == ROLE_CALL && place->distance ? node_at(survey, target_of(survey, i)) : NO_NODE;
    if (callee != NO_NODE)
        tracing->explained[callee] += place->executions;
}

// A call returned as often as the next instruction has no other way to be reached.
static void add_returns(struct tracing *tracing, uint32_t i)
{
    const struct survey *survey = tracing->survey;
    uint32_t node = node_of(survey, i), next = next_node(survey, i);
    uint64_t calls = survey->places[i].executions, returns = 0;
    if (next != NO_NODE && hub_of(survey, next) == hub_of(survey, i))
        returns = unexplained(tracing, next) < calls ? unexplained(tracing, next) : calls;
    connect(tracing, node, next, returns);
    connect(tracing, node, hub_of(survey, i), calls - returns);
}

static void add_arrivals(struct tracing *tracing, uint32_t node)
{
    const struct survey *survey = tracing->survey;
    struct function *function = function_of(survey, node);
    if (function->address == survey->places[node].address) {
        function->calls += tracing->flow.passes[node];
    } else {
        tracing->flow.passes[hub_of(survey, node)] += unexplained(tracing, node);
        connect(tracing, hub_of(survey, node), node, unexplained(tracing, node));
    }
}

// A jump to the start of its own function is a pass of a loop, and no call.
static void discount_own_jumps(const struct survey *survey, const struct flow_edge *edge)
{
    if (is_hub(survey, edge->from) || is_hub(survey, edge->to))
        return;
    struct function *function = function_of(survey, edge->to);
    if (function == function_of(survey, edge->from) && function->address == survey->places[edge->to].address)
        function->calls -= edge->count < function->calls ? edge->count : function->calls;
}

static void sort_edges(struct tracing *tracing)
{
    struct store *store = &tracing->survey->store;
    struct flow *flow = &tracing->flow;
    const struct flow_edge *edges = tracing->edges.records;
    flow->first_edge = store_take(store, flow->node_count + 1, sizeof *flow->first_edge);
    flow->edges = store_take(store, tracing->edges.count, sizeof *flow->edges);
    for (uint32_t i = 0; i < tracing->edges.count; i++)
        flow->first_edge[edges[i].from]++;
    for (uint32_t node = 0; node < flow->node_count; node++)
        flow->first_edge[node + 1] += flow->first_edge[node];
    for (uint32_t i = 0; i < tracing->edges.count; i++) {
        flow->edges[--flow->first_edge[edges[i].from]] = edges[i];
        discount_own_jumps(tracing->survey, &edges[i]);
    }
}

struct flow trace_flow(struct survey *survey)
{
    uint32_t node_count = survey->count + survey->functions.count;
    struct tracing tracing = {
        .survey = survey,
        .flow = {.node_count = node_count,
                 .passes = store_take(&survey->store, node_count, sizeof(uint64_t))},
        .edges = TABLE_OF(&survey->store, struct flow_edge, 0),
        .explained = store_take(&survey->store, node_count, sizeof(uint64_t)),
    };
    for (uint32_t i = 0; i < survey->count; i++)
        add_direct_edges(&tracing, i);
    for (uint32_t i = 0; i < survey->count; i++)
        if (form_of(survey, i)->role == ROLE_CALL)
            add_returns(&tracing, i);
    for (uint32_t i = 0; i < survey->count; i++)
        add_arrivals(&tracing, i);
    sort_edges(&tracing);
    store_drop(&survey->store, tracing.edges.records);
    store_drop(&survey->store, tracing.explained);
    return tracing.flow;
}
