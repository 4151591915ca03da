#include "translate.h"

#include "block.h"
#include "index.h"
#include "trace.h"

static struct plan plan;

uint64_t fetch_fault_address(void)
{
    return plan.fault_address;
}

enum plan_outcome make_way(uint64_t pc, uint32_t edge, const uint64_t *ticks)
{
    // Another thread may have come first.
    if (ticks ? edges[edge].is_replaced : edge ? is_linked(edge) : has_landing(pc))
        return PLAN_READY;
    if (ticks && edge) {
        edge = replace_edge(edge);
        close_shared_way(find_cold_entry(pc));
    }
    uint32_t site = ticks ? find_trace_entry(pc) : find_entry(pc);
    struct block *block = site ? block_of(site) : NULL;
    const uint8_t *way_in = site ? write_entrance(site, edge) : NULL;
    if (!site) {
        enum plan_outcome outcome = ticks ? plan_trace(&plan, pc, ticks) : plan_block(&plan, pc);
        if (outcome != PLAN_READY)
            return outcome;
        block = write_block(&plan, ticks, edge, &way_in);
    }
    if (edge)
        link_edge(edge, block, way_in);
    return PLAN_READY;
}

uint32_t make_site(uint64_t pc)
{
    if (!find_entry(pc))
        make_way(pc, 0, NULL);
    return find_entry(pc);
}
