return {
  summary = "independent multiplications and additions on one load",
  streams = { "a" },
  unroll = 2,
  body = function(k, form)
    -- Enough chains to fill every unit: latency times the number of units.
    local chains = form.architecture == "arm64" and 24 or form.fma and 15 or 14
    for i = 1, chains do
      if form.fma then
        k[i] = k[i] + k.a * k.a
      else
        k[i] = i % 2 == 0 and k[i] * k.a or k[i] + k.a
      end
    end
  end,
}
