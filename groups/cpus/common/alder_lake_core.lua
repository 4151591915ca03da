return {
  name = "Intel Golden Cove (performance cores)",
  include = { "common/golden_cove", "common/intel_free_running_memory" },
}
