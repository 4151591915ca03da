return {
  summary = "Loads and stores",
  description = [[These are the accesses that instructions make, whichever cache level serves them.]],
  include = { "CLOCK" },
  counts = { "loads", "stores" },
  metrics = {
    { "Load to store ratio", function(c) return c.loads / c.stores end },
    { "Bytes per load", function(c) return c.load_bytes / c.loads end },
    { "Bytes per store", function(c) return c.store_bytes / c.stores end },
    { "Load bandwidth [MBytes/s]", function(c) return c.load_bytes / c.time / 1e6 end },
    { "Store bandwidth [MBytes/s]", function(c) return c.store_bytes / c.time / 1e6 end },
  },
}
