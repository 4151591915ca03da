// Reads lines and inlined functions from DWARF, for only those units of which something ran.
#include "survey.h"

#include <dwarf.h>

enum { MAX_NESTING = 256 };

struct unit {
    struct survey *survey;
    const char *folder;
    Dwarf_Files *files;
    bool is_fortran;
};

// The places in one address range after another.
struct span {
    ptrdiff_t offset;
    Dwarf_Addr base, start;
    uint32_t from, to;
};

// Code that the linker discarded keeps its description, at address zero.
static bool next_span(const struct survey *survey, Dwarf_Die *die, struct span *span)
{
    Dwarf_Addr end;
    while ((span->offset = dwarf_ranges(die, span->offset, &span->base, &span->start, &end)) > 0) {
        span->from = place_from(survey, span->start);
        if (span->start && span->from < survey->count && survey->places[span->from].address < end) {
            span->to = place_from(survey, end);
            return true;
        }
    }
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word absent)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? absent : value;
}

static uint32_t add_scope(const struct unit *unit, Dwarf_Die *die, uint32_t parent)
{
    struct survey *survey = unit->survey;
    uint32_t scope = 0;
    for (struct span span = {0}; next_span(survey, die, &span);) {
        if (!scope) {
            const char *linked = text_of(die, DW_AT_linkage_name);
            *(struct scope *)table_add(&survey->scopes) = (struct scope){
                .name = linked && linked[0] == '_' && linked[1] ? linked : text_of(die, DW_AT_name),
                .folder = unit->folder,
                .file = dwarf_filesrc(unit->files, number_of(die, DW_AT_call_file, SIZE_MAX), NULL, NULL),
                .line = number_of(die, DW_AT_call_line, 0),
                .parent = parent,
            };
            scope = survey->scopes.count;
        }
        for (uint32_t i = span.from; i < span.to; i++)
            survey->positions[i].scope = scope;
    }
    return scope;
}

// libdw's dwarf_decl_file takes file 0 for none, which in DWARF 5 is the unit's own.
static const char *declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die owner;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&owner, &files, NULL))
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static void describe_function(const struct unit *unit, Dwarf_Die *die)
{
    for (struct span span = {0}; next_span(unit->survey, die, &span);) {
        struct function *function = function_of(unit->survey, span.from);
        int line = 0;
        if (function->address != span.start)
            continue;
        function->source_name = text_of(die, DW_AT_name);
        function->is_fortran = unit->is_fortran;
        if (!dwarf_decl_line(die, &line)) {
            function->folder = unit->folder;
            function->file = declaring_file(die);
            function->line = line;
        }
    }
}

// A function's description can lie within that of another which never ran, as a lambda's does.
static void walk(const struct unit *unit, Dwarf_Die *parent, uint32_t scope, int depth)
{
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die))
        return;
    do {
        switch (dwarf_tag(&die)) {
        case DW_TAG_inlined_subroutine: {
            uint32_t inner = add_scope(unit, &die, scope);
            if (inner)
                walk(unit, &die, inner, depth + 1);
            break;
        }
        case DW_TAG_subprogram:
            describe_function(unit, &die);
            walk(unit, &die, 0, depth + 1);
            break;
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_lexical_block:
        case DW_TAG_module:
        case DW_TAG_namespace:
            walk(unit, &die, scope, depth + 1);
            break;
        default:
            break;
        }
    } while (!dwarf_siblingof(&die, &die));
}

// Returns whether anything of the unit ran.
static bool add_lines(struct unit *unit, Dwarf_Die *die)
{
    struct survey *survey = unit->survey;
    bool ran = false;
    for (struct span span = {0}; next_span(survey, die, &span); ran = true) {
        unit->folder = text_of(die, DW_AT_comp_dir);
        for (uint32_t i = span.from; i < span.to; i++) {
            Dwarf_Line *row = dwarf_getsrc_die(die, survey->places[i].address);
            int line;
            if (dwarf_lineno(row, &line) || line <= 0)
                continue;
            survey->positions[i].folder = unit->folder;
            survey->positions[i].file = dwarf_linesrc(row, NULL, NULL);
            survey->positions[i].line = line;
        }
    }
    return ran;
}

static bool is_fortran(int language)
{
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
           language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
}

void find_sources(struct survey *survey)
{
    Dwarf_Die die, split;
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         survey->dwarf && !dwarf_get_units(survey->dwarf, at, &at, NULL, &type, &die, NULL);) {
        struct unit unit = {.survey = survey};
        if ((type != DW_UT_compile && type != DW_UT_skeleton) || !add_lines(&unit, &die))
            continue;
        if (type == DW_UT_skeleton && !dwarf_cu_info(at, NULL, NULL, NULL, &split, NULL, NULL, NULL) &&
            split.cu)
            die = split;
        dwarf_getsrcfiles(&die, &unit.files, NULL);
        unit.is_fortran = is_fortran(dwarf_srclang(&die));
        walk(&unit, &die, 0, 0);
    }
}
