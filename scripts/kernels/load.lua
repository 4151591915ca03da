return {
  summary = "load A[i]",
  streams = { "a" },
  body = function(k) return k.a end,
}
