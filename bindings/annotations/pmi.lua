---@meta

---@class (partial) lupe.core
---@field pmi lupe.core.pmi

---Carries an MPI rank's talk with its launcher, except for what would have the job killed. An abort kills the command.
---@class lupe.core.pmi
---@field stand_between fun(descriptor: integer): boolean?, string?, integer? For PMI-1 and PMI-2.
---@field listen_for fun(address: string, port: integer): integer?, string?, integer? For PMIx: a loopback port.
---@field overheard fun(): boolean, integer? Whether a client is unfinished, and the status of an abort.
