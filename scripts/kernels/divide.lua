return {
  summary = "A[i] = c / A[i]",
  streams = { "a" },
  fill = 1.3, -- some dividers finish early on round numbers
  body = function(k) k.a = 1.7 / k.a end,
}
