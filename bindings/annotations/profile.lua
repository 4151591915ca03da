---@meta

---@class (partial) lupe.core
---@field profile lupe.core.profile

---Reads the notes of a tally that was opened with a sample period.
---@class lupe.core.profile
---@field reader fun(): lupe.core.ProfileReader
---@field demangle fun(symbol: string): string? For C++.

---@class lupe.core.ProfileReader
---@field gather fun(self, tally: lupe.core.Tally, is_last?: boolean): boolean?, string? Takes in ended processes, or all.
---@field next_file fun(self): lupe.core.CodeFile?, string? After the last `gather`: each file of which something ran.
---@field close fun(self)

---@class lupe.core.CodeFile
---@field path? string Nil for the code that has no file.
---@field has_changed boolean It is gone or is not the file that ran, so it was not read.
---@field functions lupe.core.CodeFunction[]
---@field loops lupe.core.CodeLoop[] Each before its inner loops.
---@field scopes lupe.core.CodeScope[]
---@field spots lupe.core.CodeSpot[]

---@class lupe.core.CodeFunction
---@field address number
---@field calls number
---@field symbol? string
---@field source_name? string
---@field is_fortran boolean
---@field file? string
---@field line? integer

---An expansion of an inlined function, with the file and line of its call.
---@class lupe.core.CodeScope
---@field symbol? string
---@field parent? integer
---@field file? string
---@field line? integer

---@class lupe.core.CodePosition
---@field function_index integer
---@field scope? integer
---@field file? string
---@field line? integer

---@class lupe.core.CodeLoop : lupe.core.CodePosition
---@field address number
---@field parent? integer
---@field entries? number
---@field iterations? number

---All instructions of one function, loop, scope and line.
---@class lupe.core.CodeSpot : lupe.core.CodePosition
---@field loop? integer
---@field counts table<string, number> Those not zero: the tally's kinds, `moves_BITS` and sample `periods`.
