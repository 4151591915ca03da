return {
  summary = "A[i] = c",
  streams = { "a" },
  body = function(k) k.a = 3 end,
}
