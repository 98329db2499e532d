/** The literal pieces of a pattern, with a `*` between each and the next. There is always at least one piece. */
export type Wildcard = ReadonlyArray<string>

/** `*` is any text. `\*` is a star and `\\` a backslash. */
export const fromPattern = (pattern: string): Wildcard => {
  const pieces: Array<string> = []
  let piece = ""
  for (const token of pattern.match(/\\[*\\]|[^]/g) ?? []) {
    if (token === "*") pieces.push(piece)
    piece = token === "*" ? "" : piece + token.slice(-1)
  }
  return [...pieces, piece]
}

export const fromText = (text: string): Wildcard => [text]

/** The pattern that matches this text and no other. */
export const escape = (text: string): string => text.replace(/[*\\]/g, "\\$&")

const endsOf = (pieces: Wildcard): [first: string, last: string] => [pieces[0] ?? "", pieces.at(-1) ?? ""]

/** The earliest place for a piece leaves the most room for the rest, so nothing is tried twice. */
const fits = (pieces: Wildcard, text: string): boolean => {
  const [first, last] = endsOf(pieces)
  if (pieces.length === 1) return first === text
  if (!text.startsWith(first) || !text.endsWith(last)) return false
  let end = first.length
  for (const piece of pieces.slice(1, -1)) {
    const start = text.indexOf(piece, end)
    if (start === -1) return false
    end = start + piece.length
  }
  return end <= text.length - last.length
}

/** Whether some text fits both. */
export const overlap = (a: Wildcard, b: Wildcard): boolean => {
  const [[firstA, lastA], [firstB, lastB]] = [endsOf(a), endsOf(b)]
  if (b.length === 1) return fits(a, firstB)
  if (a.length === 1) return fits(b, firstA)
  // Both patterns have a `*`, which can match the other's middle, so only their starts and ends can conflict.
  return (firstA.startsWith(firstB) || firstB.startsWith(firstA)) && (lastA.endsWith(lastB) || lastB.endsWith(lastA))
}

export const matches = (pattern: string, text: string): boolean => fits(fromPattern(pattern), text)
