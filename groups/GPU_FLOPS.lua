return {
  summary = "Activity of the floating-point, tensor and integer units of GPUs",
  description = "These are the shares of time in which each kind of unit is busy. They are not operation counts.",
  counts = {
    "gpu_fp64_activity",
    "gpu_fp32_activity",
    "gpu_fp16_activity",
    "gpu_tensor_activity",
    "gpu_int_activity",
  },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "FP64 activity [%]", function(c) return c.gpu_fp64_activity end },
    { "FP32 activity [%]", function(c) return c.gpu_fp32_activity end },
    { "FP16 activity [%]", function(c) return c.gpu_fp16_activity end },
    { "Tensor activity [%]", function(c) return c.gpu_tensor_activity end },
    { "Integer activity [%]", function(c) return c.gpu_int_activity end },
  },
}
