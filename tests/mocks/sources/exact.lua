-- Stands in for the translator. It reports the threads in $MOCK_THREADS (default 2), thread n on the n-th CPU
-- with 1000 n of every count, and logs each request to $MOCK_LOG.
local mock =
  { summary = "a mock translator", cost = 10, distorts = os.getenv "MOCK_DISTORTS" or "translated" }

function mock.offers(name)
  return name:find "^fp_" ~= nil
    or name == "int_divides"
    or name:find "_bytes$" and not name:find "^[lm][23e]"
    or name == "instructions"
    or name == "branches"
end

local function log(line)
  local file = os.getenv "MOCK_LOG" and assert(io.open(os.getenv "MOCK_LOG", "a"))
  if file then
    file:write(line, "\n")
    file:close()
  end
end

function mock.prepare(request, launch)
  log(
    ("required %s; wanted %s"):format(table.concat(request.required, " "), table.concat(request.wanted, " "))
  )
  launch.argv = { "env", "MOCK_TRANSLATED=1", launch.path, unpack(launch.argv, 2) }
  launch.path = "/usr/bin/env"
  local session = { close = function() log "closed" end }
  function session.collect(_, outcome)
    if os.getenv "MOCK_FAIL" then
      require("lupe.errors").raise("the mock cannot follow", "Mend it.", { where = false })
    end
    local rows = {}
    for n = 1, tonumber(os.getenv "MOCK_THREADS" or 2) do
      local cpu = request.cpus and request.cpus[(n - 1) % #request.cpus + 1]
      rows[n] = { pid = outcome.pid, tid = outcome.pid + n - 1, cpu = cpu, counts = {} }
      for _, name in ipairs(request.names) do
        rows[n].counts[name] = 1000 * n
      end
    end
    local incomplete = os.getenv "MOCK_INCOMPLETE"
    return {
      rows = rows,
      quality = incomplete and { ["*"] = { incomplete = incomplete } },
      notices = { incomplete },
    }
  end
  return session
end

function mock.active(context) return context.in_process and os.getenv "MOCK_TRANSLATED" ~= nil end

function mock.reexecute(path, argv)
  require("lupe.command").replace { path = path, argv = argv, env = { MOCK_TRANSLATED = "1" } }
end

-- Every count is the global `work`, which a test advances.
function mock.open(request)
  return require("lupe.sources").handle(
    1,
    function(totals) totals[1] = rawget(_G, "work") or 0 end,
    function(sums, counts)
      for _, name in ipairs(request.names) do
        counts[name] = sums[1]
      end
    end
  )
end

return mock
