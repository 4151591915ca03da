-- busted's output: a line a spec file, each failure and skip in full, and the tally.
return function(options)
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base"()
  local started, before

  local function tally() return handler.successesCount + handler.failuresCount + handler.errorsCount end

  busted.subscribe({ "file", "start" }, function()
    started, before = busted.monotime(), tally()
    return nil, true
  end)

  busted.subscribe({ "file", "end" }, function(file)
    print(("%-44s %4d tests %6.1f s"):format(file.name, tally() - before, busted.monotime() - started))
    io.stdout:flush()
    return nil, true
  end)

  busted.subscribe({ "suite", "end" }, function()
    for _, skip in ipairs(handler.pendings) do
      print(("Skipped: %s: %s"):format(skip.name, tostring(skip.message or "no reason given")))
    end
    for _, list in ipairs { handler.failures, handler.errors } do
      for _, failure in ipairs(list) do
        print(("\nFailed: %s\n%s"):format(failure.name, tostring(failure.message)))
        if options.verbose and failure.trace then print(failure.trace.traceback) end
      end
    end
    local failed = handler.failuresCount + handler.errorsCount
    print(("%d passed, %d failed, %d skipped"):format(handler.successesCount, failed, handler.pendingsCount))
    return nil, true
  end)

  return handler
end
