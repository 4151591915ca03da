// Tests the instruction classifier. Prints each fault, and the number of cases.
#include "checks.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_FAULTS_SHOWN = 40 };

const char *const kind_names[KIND_COUNT] = {
#define X(name) #name,
    LUPE_KINDS(X)
#undef X
};

static ZydisDecoder decoder;
static unsigned faults;

bool decode(const uint8_t *bytes, size_t length, struct decoded *decoded)
{
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, bytes, length, &decoded->instruction, decoded->operands)))
        return false;
    decoded->bytes = bytes;
    memset(&decoded->work, 0xff, sizeof decoded->work);
    classify(&decoded->instruction, decoded->operands, &decoded->work);
    return true;
}

unsigned amount_of(const struct work *work, enum kind kind)
{
    for (unsigned i = 0; i < work->term_count; i++)
        if (work->terms[i].kind == kind)
            return work->terms[i].amount;
    return 0;
}

void fail(const struct decoded *decoded, const char *format, ...)
{
    if (faults++ >= MOST_FAULTS_SHOWN)
        return;
    if (decoded) {
        printf("%s (", ZydisMnemonicGetString(decoded->instruction.mnemonic));
        for (unsigned i = 0; i < decoded->instruction.length; i++)
            printf("%02x", decoded->bytes[i]);
        printf("): ");
    }
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

int main(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    unsigned examples = check_examples(), mnemonics = check_mnemonics(), random = check_random_bytes();
    printf("%u examples, %u mnemonics, %u random instructions: %u faults\n", examples, mnemonics, random,
           faults);
    return faults || !examples || !mnemonics || !random;
}
