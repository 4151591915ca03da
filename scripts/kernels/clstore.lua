return {
  summary = "store one element of each cache line",
  streams = { "a" },
  stride = 64,
  body = function(k) k.a = 3 end,
}
