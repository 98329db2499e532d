import { hasTokens, type Usage } from "../../../services/Message.js"

/**
 * Adds thousands separators. `toLocaleString` would load locale data, which takes a twentieth of a short run's time.
 */
export const grouped = (amount: number): string => String(amount).replace(/\B(?=(\d{3})+$)/g, ",")

/** To the cent, or under a dollar to four places. Only nothing at all is shown as zero. */
export const describeCost = (dollars: number): string => {
  if (dollars > 0 && dollars < 0.00005) return "under $0.0001"
  return `$${dollars >= 1 ? dollars.toFixed(2) : dollars.toFixed(4).replace(/0{1,2}$/, "")}`
}

/** Such as `12,400 tokens in (9,000 cached), 310 out, $0.0131`. */
export const describeUsage = (usage: Usage): string => {
  const { inputTokens, outputTokens, cacheReadTokens, cost, estimated } = usage
  const cached = cacheReadTokens ? ` (${grouped(cacheReadTokens)} cached)` : ""
  const tokens = `${grouped(inputTokens)} ${inputTokens === 1 ? "token" : "tokens"} in${cached}, ${grouped(outputTokens)} out`
  if (!hasTokens(usage)) return tokens
  return `${estimated ? "about " : ""}${tokens}, ${cost === undefined ? "cost unknown" : describeCost(cost)}`
}
