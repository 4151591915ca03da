-- A stream misses once in a page of 4096 bytes.
local MOST_BYTES_PER_MISS = 512

---@type lupe.DiagnosisRule
return {
  title = "TLB misses",
  advice = [[Keep what is used together on fewer pages, or ask for huge pages with madvise(MADV_HUGEPAGE).]],
  blame = "dtlb_misses",
  branch = "backend",
  place = function(place, study)
    local c = place.counts
    if place.bytes >= MOST_BYTES_PER_MISS * c.dtlb_misses then return end
    return c.dtlb_misses * study.prices.dtlb_misses,
      ("%d of %d accesses needed a walk of the page tables."):format(c.dtlb_misses, c.loads + c.stores)
  end,
}
