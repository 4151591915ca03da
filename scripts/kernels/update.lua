return {
  summary = "A[i] = A[i]",
  streams = { "a" },
  body = function(k) k.a = k.a end,
}
