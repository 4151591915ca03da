return {
  summary = "independent multiplications and additions on one load",
  streams = { "a" },
  unroll = 2,
  body = function(k, form)
    -- As many chains as the registers hold, so that no unit waits for a result.
    local chains = form.architecture == "arm64" and 24 or 15
    local sums = chains / 3 -- an addition is done sooner than a multiplication
    for i = 1, form.fma and chains or chains - sums do
      if form.fma then
        k[i] = k[i] + k.a * k.a
      else
        local sum = chains - i % sums
        k[i], k[sum] = k[i] * k.a, k[sum] + k.a
      end
    end
  end,
}
