-- Every program faults once on each page. It is a fault to do so again, or on pages that are hardly used.
local PAGE_BYTES = 4096

---@type lupe.DiagnosisRule
return {
  title = "Page faults",
  advice = [[Keep a buffer and use it again, instead of giving it back to the kernel. For malloc, raise MALLOC_MMAP_THRESHOLD_ and
    MALLOC_TRIM_THRESHOLD_. Huge pages make fewer faults.]],
  blame = "user_faults",
  place = function(place, study)
    local c, all, price = place.counts, study.counts, study.prices.user_faults
    if 2 * c.repeated_faults > c.user_faults then
      local evidence = "%d page faults, of which at least %d replaced memory that the program had given back."
      return c.repeated_faults * price, evidence:format(c.user_faults, c.repeated_faults)
    end
    if c.user_faults > 0 and all.load_bytes + all.store_bytes < all.user_faults * PAGE_BYTES / 2 then
      return c.user_faults * price,
        ("%d page faults, for pages that the program leaves mostly unused."):format(c.user_faults)
    end
  end,
}
