return {
  summary = "load one element of each cache line",
  streams = { "a" },
  stride = 64,
  body = function(k) return k.a end,
}
