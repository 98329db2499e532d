import { createHash } from "node:crypto"

const maxLength = 64
const hashLength = 12

/** The text if it is a valid name as it stands. Otherwise a valid one, which `identity`'s hash keeps apart from others. */
export const safeName = (text: string, invalid: RegExp, identity: string = text): string => {
  const cleaned = text.replace(invalid, "_")
  if (cleaned === text && text !== "" && text.length <= maxLength) return text
  const hash = createHash("sha256").update(identity).digest("hex").slice(0, hashLength)
  return `${cleaned.slice(0, maxLength - hashLength - 1)}_${hash}`
}

/** The name that the model sees. It depends on nothing but the pair, and is never parsed. */
export const toolNameOf = (server: string, tool: string): string =>
  safeName(`mcp__${server}__${tool}`, /[^A-Za-z0-9_-]/g, `${server}\0${tool}`)
