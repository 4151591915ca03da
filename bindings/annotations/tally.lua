---@meta

---@class (partial) lupe.core
---@field tally lupe.core.tally

---The shared memory in which the translator counts.
---@class lupe.core.tally
---@field variable string The environment variable that gives the translator its orders.
---@field kinds table<string, integer> What it can count, each with its place in `read_own`'s list.
---@field modelled table<string, integer> Those of the kinds that come from the model.
---@field open fun(kinds: string[], period?: number, totals?: boolean, watch_input?: boolean): lupe.core.Tally?, string?, integer?
---@field translated_kinds fun(): table<string, integer>? What is counted of this process, if it is translated.
---@field read_own fun(totals: number[]): boolean?, string? Stores this translated process's running totals.

---@class lupe.core.Tally
---@field path fun(self): string?, string? Where the translator finds it.
---@field describe fun(self, machine: lupe.ModelMachine): boolean?, string? Tells the model what to simulate.
---@field rows fun(self): lupe.Row[]?, string? Every thread so far.
---@field state fun(self): lupe.core.TallyState?, string?
---@field close fun(self)

---@class lupe.core.TallyState
---@field processes integer How many translated programs and forks have begun.
---@field untranslated integer How many programs ran natively.
---@field why_untranslated string[] For the first few.
---@field refused integer How many processes the translator stopped.
---@field why_refused string[]
---@field took_input boolean With `watch_input`: it read from the pipe or socket that is standard input.
---@field start_error? string Why the command could not be started.
---@field start_errno? integer
---@field kernel_samples integer
---@field translator_samples integer
---@field program_interrupts integer How often a timer found a thread in the program's own code.
