import type { Usage } from "../../services/Message.js"

const count = (tokens: number): string => tokens.toLocaleString("en-US")

/** Such as `12,400 tokens in (9,000 cached), 310 out`. */
export const describeUsage = ({ inputTokens, outputTokens, cacheReadTokens }: Usage): string =>
  `${count(inputTokens)} ${inputTokens === 1 ? "token" : "tokens"} in${cacheReadTokens ? ` (${count(cacheReadTokens)} cached)` : ""}, ${count(outputTokens)} out`
