return {
  summary = "copy one element of each cache line",
  streams = { "a", "b" },
  stride = 64,
  body = function(k) k.a = k.b end,
}
