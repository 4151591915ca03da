// Compares the work of the instructions in examples.S with what is written beside them.
#include "checks.h"

#include <stdio.h>
#include <string.h>

// Records of source text, expected work, length and code; an empty text ends them.
extern const char examples[];

static void print_terms(FILE *out, const struct term *terms, unsigned count)
{
    for (unsigned kind = KIND_instructions + 1; kind < KIND_COUNT; kind++)
        for (unsigned i = 0; i < count; i++)
            if (terms[i].kind == kind)
                fprintf(out, " %s=%u", kind_names[kind], terms[i].amount);
}

static void print_work(FILE *out, const struct work *work)
{
    print_terms(out, work->terms, work->term_count);
    if (work->unit == UNIT_REPEAT)
        fputs(" | repeat", out);
    else if (work->unit == UNIT_VECTOR_MASK)
        fprintf(out, " | signs v%u %ux%u", work->mask, work->lanes, work->lane_bytes);
    else if (work->unit != UNIT_NONE)
        fprintf(out, " | %s k%u %u", work->unit == UNIT_MASK_ON ? "on" : "off", work->mask, work->lanes);
    print_terms(out, work->unit_terms, work->unit_term_count);
}

static void check_example(const char *source, const char *expected, const uint8_t *code, size_t length)
{
    struct decoded decoded;
    if (!decode(code, length, &decoded) || decoded.instruction.length != length) {
        fail(NULL, "%s: not decoded", source);
        return;
    }
    char text[256] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    print_work(out, &decoded.work);
    fclose(out);
    const char *found = text + 1;
    if (strcmp(found, expected) != 0)
        fail(&decoded, "%s gives \"%s\", not \"%s\"", source, found, expected);
}

unsigned check_examples(void)
{
    unsigned count = 0;
    for (const char *source = examples; *source; count++) {
        const char *expected = strchr(source, 0) + 1;
        const uint8_t *length = (const uint8_t *)strchr(expected, 0) + 1;
        check_example(source, expected, length + 1, *length);
        source = (const char *)length + 1 + *length;
    }
    return count;
}
