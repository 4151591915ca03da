---@param argv string[]
---@return integer status
return function(argv)
  _G.lupe = require "lupe"
  if argv[1] == "-e" then
    assert(loadstring(argv[2], "=(command line)"))()
  else
    _G.arg = { [0] = argv[1], unpack(argv, 2) }
    assert(loadfile(argv[1]))(unpack(argv, 2))
  end
  return 0
end
