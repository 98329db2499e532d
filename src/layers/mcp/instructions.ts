import type { PromptSection } from "../../services/Registry.js"

const headingOf = (server: string): string => `### MCP server: ${server}\n\n`

export const sectionNameOf = (server: string): string => `mcp:${server}`

/** The text, cut so that its whole section, heading and note included, fits in `maxBytes`. */
export const boundedInstructions = (server: string, text: string, maxBytes: number = 32_768): string => {
  const room = maxBytes - Buffer.byteLength(headingOf(server))
  if (Buffer.byteLength(text) <= room) return text
  const note = `\n[The rest is cut: the limit is ${maxBytes} bytes (maxInstructionBytes).]`
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, room - note.length)))
  return text.slice(0, read) + note
}

/** Late in the prompt, so that a server's coming and going leaves the start of it cached. */
export const instructionsSection = (server: string, text: string): PromptSection & { readonly text: string } => ({
  name: sectionNameOf(server),
  order: 900,
  text: headingOf(server) + text
})
