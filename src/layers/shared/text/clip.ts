const isContinuation = (byte: number | undefined): boolean => byte !== undefined && (byte & 0xc0) === 0x80

/** The start and end of a text, together at most `maxBytes` of UTF-8, cut between characters. */
export const headAndTail = (
  text: string,
  maxBytes: number
): { readonly head: string; readonly tail: string; readonly omittedBytes: number } => {
  const bytes = Buffer.from(text)
  if (bytes.length <= maxBytes) return { head: text, tail: "", omittedBytes: 0 }
  const half = Math.max(0, Math.floor(maxBytes / 2))
  let headEnd = half
  while (isContinuation(bytes[headEnd])) headEnd--
  let tailStart = bytes.length - half
  while (isContinuation(bytes[tailStart])) tailStart++
  return {
    head: bytes.toString("utf8", 0, headEnd),
    tail: bytes.toString("utf8", tailStart),
    omittedBytes: tailStart - headEnd
  }
}

/** The text, or if it is over `maxBytes` its two ends around a line that says how much is missing. */
export const abridged = (text: string, maxBytes: number): string => {
  const { head, tail, omittedBytes } = headAndTail(text, maxBytes)
  return omittedBytes === 0 ? text : `${head}\n[… ${omittedBytes} bytes left out …]\n${tail}`
}

/** The text on one line, with an ellipsis if it is longer than `maxLength`. */
export const oneLine = (text: string, maxLength: number): string => {
  const line = text.replace(/\s+/g, " ").trim()
  return line.length <= maxLength ? line : `${line.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, "")}…`
}
