import { createHash } from "node:crypto"

/**
 * OpenAI's `prompt_cache_key`. The session's id is hashed, since it may be too long and the provider should not see it.
 */
export const cacheKeyOf = (conversationId: string): string =>
  createHash("sha256").update(conversationId).digest("hex").slice(0, 32)
