return {
  summary = "A[i] = B[i] * c + A[i]",
  streams = { "a", "b" },
  body = function(k) k.a = k.b * 3 + k.a end,
}
