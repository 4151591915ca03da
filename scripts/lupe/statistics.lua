---Means, spreads and the confidence intervals of ratios.
local statistics = {}

---@param x number Above 0.
---@return number
local function log_gamma(x)
  local shift = 0
  while x < 10 do
    shift, x = shift + math.log(x), x + 1
  end
  local series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / 1680 / x ^ 2) / x ^ 2) / x ^ 2) / x -- Stirling's
  return (x - 0.5) * math.log(x) - x + 0.5 * math.log(2 * math.pi) + series - shift
end

---The regularized incomplete beta function, as a continued fraction by Lentz's method.
---@return number
local function incomplete_beta(x, a, b)
  if x <= 0 then return 0 end
  if x > (a + 1) / (a + b + 2) then return 1 - incomplete_beta(1 - x, b, a) end
  local value, c, d = 1, 1, 0
  for step = 1, 10000 do
    local m = math.floor(step / 2)
    local term = (step % 2 == 0 and m * (b - m) or -(a + m) * (a + b + m)) * x / ((a + step - 1) * (a + step))
    c, d = 1 + term / c, 1 / (1 + term * d)
    value = value * c * d
    if math.abs(c * d - 1) < 1e-13 then break end
  end
  local front = a * math.log(x) + b * math.log(1 - x) + log_gamma(a + b) - log_gamma(a) - log_gamma(b)
  return math.exp(front) / a / value
end

---The value that Student's t exceeds, on either side, with the chance `alpha`.
---@param alpha number
---@param freedom number
---@return number
function statistics.critical_t(alpha, freedom)
  local low, high = 1e-9, 1e12
  for _ = 1, 45 do
    local t = math.sqrt(low * high)
    if incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5) > alpha then
      low = t
    else
      high = t
    end
  end
  return high
end

---Equal values give exactly that value.
---@param values number[]
---@return number
local function mean_of(values)
  local sum = 0
  for i = 2, #values do
    sum = sum + (values[i] - values[1])
  end
  return values[1] + sum / #values
end

---@param a number[]
---@param b number[] As many, at least two.
---@return number
local function covariance(a, b)
  local mean_a, mean_b, sum = mean_of(a), mean_of(b), 0
  for i = 1, #a do
    sum = sum + (a[i] - mean_a) * (b[i] - mean_b)
  end
  return sum / (#a - 1)
end

---@class lupe.RunSpread
---@field runs integer
---@field mean number
---@field deviation? number The standard deviation, from two runs on.
---@field median number
---@field min number
---@field max number

---@param values number[] At least one.
---@return lupe.RunSpread
function statistics.describe(values)
  local count = #values
  local sorted = table.move(values, 1, count, 1, {})
  table.sort(sorted)
  return {
    runs = count,
    mean = mean_of(values),
    deviation = count > 1 and math.sqrt(covariance(values, values)) or nil,
    median = (sorted[math.ceil(count / 2)] + sorted[math.floor(count / 2) + 1]) / 2,
    min = sorted[1],
    max = sorted[count],
  }
end

---Half the width of the confidence interval of a mean.
---@param values number[] At least two.
---@param alpha number
---@return number
function statistics.margin(values, alpha)
  return statistics.critical_t(alpha, #values - 1) * math.sqrt(covariance(values, values) / #values)
end

---@class lupe.Ratio
---@field ratio? number Of the means; none over zero.
---@field low? number The confidence interval. There is none where the baseline cannot be told from zero.
---@field high? number
---@field verdict "higher"|"lower"|"noise"|"equal"|"unknown" It is unknown where each side has one run.

---The variances of two means, their covariance, and the degrees of freedom.
---@return number, number, number, number
local function uncertainty(values, base, paired)
  local n, m = #values, #base
  if paired then
    return covariance(values, values) / n, covariance(base, base) / n, covariance(values, base) / n, n - 1
  end
  if n == 1 or m == 1 then -- a single run is taken to vary as the others do
    local several = n > 1 and values or base
    local variance = covariance(several, several)
    return variance / n, variance / m, 0, #several - 1
  end
  -- Welch's degrees of freedom would allow too many false alarms with very few runs.
  return covariance(values, values) / n, covariance(base, base) / m, 0, math.min(n, m) - 1
end

---The ratio of two means with Fieller's interval, which leaves out 1 exactly if the t-test finds a difference.
---@param values number[]
---@param base number[]
---@param alpha number The chance of a false alarm.
---@param paired boolean Each value was taken together with the baseline's of the same index.
---@param step? number The values' resolution. A few coarse ones can agree by chance, and so hide their spread.
---@return lupe.Ratio
function statistics.ratio(values, base, alpha, paired, step)
  local a, b = mean_of(values), mean_of(base)
  local answer = { ratio = b ~= 0 and a / b or nil, verdict = a == b and "equal" or "unknown" }
  if #values == 1 and #base == 1 then return answer end
  local var_a, var_b, shared, freedom = uncertainty(values, base, paired)
  if step and a ~= b then
    var_a, var_b = var_a + step ^ 2 / 12 / #values, var_b + step ^ 2 / 12 / #base
  end
  local t2 = statistics.critical_t(alpha, freedom) ^ 2
  if (a - b) ^ 2 > t2 * math.max(var_a + var_b - 2 * shared, 0) then
    answer.verdict = a > b and "higher" or "lower"
  elseif var_a + var_b > 0 then
    answer.verdict = "noise"
  end
  local g = answer.ratio and t2 * var_b / b ^ 2
  if g and g < 1 then
    local r = a / b
    local under_root = var_a - 2 * r * shared + r * r * var_b - t2 * (var_a * var_b - shared ^ 2) / b ^ 2
    local middle, margin = r - t2 * shared / b ^ 2, math.sqrt(t2 * math.max(under_root, 0)) / math.abs(b)
    answer.low, answer.high = (middle - margin) / (1 - g), (middle + margin) / (1 - g)
    if answer.low < 0 and statistics.describe(values).min >= 0 and b > 0 then answer.low = 0 end
  end
  return answer
end

return statistics
