import { createHash } from "node:crypto"

/** OpenAI's `prompt_cache_key`. A session's id may be longer than it allows, and is not the provider's to know. */
export const cacheKeyOf = (conversationId: string): string =>
  createHash("sha256").update(conversationId).digest("hex").slice(0, 32)
