return {
  summary = "A[i] = B[i] * C[i] + D[i]",
  streams = { "a", "b", "c", "d" },
  body = function(k) k.a = k.b * k.c + k.d end,
}
