// The flow of control that a run took through one file, with a count on each edge. Calls are stepped over.
//
// Node i is place i, and the first place at an address speaks for all of them. Where an indirect jump or an
// exception went is not counted, so each function has one more node, its hub. Such departures lead to it, and
// it leads to each instruction that ran more often than its other edges explain.
#pragma once

#include "survey.h"

struct flow_edge {
    uint32_t from, to;
    uint64_t count;
};

struct flow {
    uint32_t node_count;
    uint64_t *passes;
    struct flow_edge *edges; // those from node i start at first_edge[i]
    uint32_t *first_edge;
};

// Also counts each function's calls.
struct flow trace_flow(struct survey *survey);

// The first place at the same address.
uint32_t node_of(const struct survey *survey, uint32_t place);

static inline bool is_hub(const struct survey *survey, uint32_t node)
{
    return node >= survey->count;
}

#define EACH_EDGE(flow, node, edge)                                                 \
    for (const struct flow_edge *(edge) = (flow)->edges + (flow)->first_edge[node]; \
         (edge) < (flow)->edges + (flow)->first_edge[(node) + 1]; (edge)++)
