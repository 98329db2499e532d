import type { Usage } from "../../../services/Message.js"

/** With commas. `toLocaleString` would load locale data, which is a twentieth of a short run. */
export const grouped = (amount: number): string => String(amount).replace(/\B(?=(\d{3})+$)/g, ",")

/** Such as `12,400 tokens in (9,000 cached), 310 out`. */
export const describeUsage = ({ inputTokens, outputTokens, cacheReadTokens }: Usage): string =>
  `${grouped(inputTokens)} ${inputTokens === 1 ? "token" : "tokens"} in${cacheReadTokens ? ` (${grouped(cacheReadTokens)} cached)` : ""}, ${grouped(outputTokens)} out`
