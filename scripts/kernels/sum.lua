return {
  summary = "s += A[i]",
  streams = { "a" },
  body = function(k) k.sum = k.sum + k.a end,
}
