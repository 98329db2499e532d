import type { InstructionFile } from "./gather.js"

/** The most that one file may take. Short files stay whole, and long ones share what is left equally. */
export const fairShare = (files: ReadonlyArray<InstructionFile>, maxBytes: number): number => {
  const sizes = files.map(({ bytes }) => bytes).sort((a, b) => a - b)
  let left = maxBytes
  for (const [index, size] of sizes.entries()) {
    const share = Math.floor(left / (sizes.length - index))
    if (size > share) return share
    left -= size
  }
  return maxBytes
}

export const blockStart = "<instructions file="

export const blockOf = ({ path: file, owner, text, bytes }: InstructionFile, share: number): string => {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(share))
  const kept = text.slice(0, read).replace(/\r\n?/g, "\n").trim()
  const cut = bytes > share ? "\n[The file goes on. Read the rest if the task needs it.]" : ""
  return `${blockStart}${JSON.stringify(file)} from="${owner}">\n${kept}${cut}\n</instructions>`
}

const introduction =
  "# Instructions\nFollow these files. Where they disagree, a later one wins, and what the user asks beats them all. " +
  "A folder deeper in the workspace may have an AGENTS.md of its own: read it before you change files there."

export const sectionOf = (files: ReadonlyArray<InstructionFile>, share: number): string =>
  files.length === 0 ? "" : [introduction, ...files.map((file) => blockOf(file, share))].join("\n\n")
