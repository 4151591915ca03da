#include "liveness.h"

#include "guest.h"
#include "regions.h"

enum { LOOK_AHEAD = 24, WINDOW_BYTES = 64 };

struct reader {
    uint8_t bytes[WINDOW_BYTES + MAX_INSTRUCTION_BYTES + 5];
    uint64_t start, end, limit;
};

static const struct shape *read_shape(struct reader *reader, uint64_t pc)
{
    if (pc < reader->start || (pc + MAX_INSTRUCTION_BYTES > reader->end && reader->end < reader->limit)) {
        reader->start = pc;
        reader->end = smaller(pc + WINDOW_BYTES, reader->limit);
        if (pc >= reader->end || !copy_guest(reader->bytes, (const void *)pc, reader->end - pc))
            return NULL;
    }
    uint32_t shape =
        pc < reader->end ? shape_of(reader->bytes + (pc - reader->start), reader->end - pc) : SHAPE_NONE;
    return shape == SHAPE_NONE ? NULL : &shapes[shape];
}

// The answer may rest only on code whose change would also drop the block.
struct slack slack_at(uint64_t pc, uint64_t block_end)
{
    struct slack slack = {false, NO_REGISTER};
    const struct region *region = code_region(pc);
    if (!region || is_volatile(region))
        return slack;
    struct reader reader;
    reader.start = reader.end = UINT64_MAX;
    reader.limit = is_fixed(region) ? region->end : smaller(block_end, region->end);
    uint16_t used = 0;
    for (int i = 0; i < LOOK_AHEAD; i++) {
        const struct shape *shape = read_shape(&reader, pc);
        if (!shape || shape->reads_flags)
            break;
        if (shape->overwrites_flags) {
            slack.flags = true;
            break;
        }
        if (slack.reg == NO_REGISTER && shape->overwritten != NO_REGISTER &&
            !(used >> shape->overwritten & 1))
            slack.reg = shape->overwritten;
        // The handler of a fault may look at any register.
        used |= shape->may_fault && shape->operation != OP_JUMP ? UINT16_MAX : shape->used;
        if (is_fixed(region) && (shape->operation == OP_JUMP || shape->operation == OP_CALL))
            pc = relative_target(shape, reader.bytes + (pc - reader.start), pc);
        else if (shape->operation <= OP_PAUSE)
            pc += shape->length;
        else
            break;
        if (pc < region->start)
            break;
    }
    return slack;
}
