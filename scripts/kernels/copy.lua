return {
  summary = "A[i] = B[i]",
  streams = { "a", "b" },
  body = function(k) k.a = k.b end,
}
