return {
  summary = "A[i] = B[i] * c + C[i]",
  streams = { "a", "b", "c" },
  body = function(k) k.a = k.b * 3 + k.c end,
}
