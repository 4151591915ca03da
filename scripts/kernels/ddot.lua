return {
  summary = "s += A[i] * B[i]",
  streams = { "a", "b" },
  body = function(k) k.sum = k.sum + k.a * k.b end,
}
