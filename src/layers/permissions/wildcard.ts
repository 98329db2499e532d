/** Text in which `null` stands for any run of characters. */
export type Wildcard = ReadonlyArray<string | null>

/** `*` is any text. `\*` is a star and `\\` a backslash. */
export const fromPattern = (pattern: string): Wildcard =>
  (pattern.match(/\\[*\\]|[^]/g) ?? []).map((token) => (token === "*" ? null : token.slice(-1)))

export const fromText = (text: string): Wildcard => text.split("")

/** The pattern that matches this text and no other. */
export const escape = (text: string): string => text.replace(/[*\\]/g, "\\$&")

/** Whether some text fits both. It never backtracks, so no pattern can stall it. */
export const overlap = (a: Wildcard, b: Wildcard): boolean => {
  // `row[j]`: the part of `a` read so far and the first `j` tokens of `b` can stand for the same text.
  let row = new Uint8Array(b.length + 1)
  let above = new Uint8Array(b.length + 1)
  for (let i = 0; i <= a.length; i++) {
    ;[above, row] = [row, above]
    for (let j = 0; j <= b.length; j++) {
      const down = above[j] === 1 && (a[i - 1] === null || b[j] === null)
      const across = row[j - 1] === 1 && (b[j - 1] === null || a[i] === null)
      const both = above[j - 1] === 1 && a[i - 1] === b[j - 1]
      row[j] = i + j === 0 || down || across || both ? 1 : 0
    }
    if (!row.includes(1)) return false
  }
  return row[b.length] === 1
}

export const matches = (pattern: string, text: string): boolean => overlap(fromPattern(pattern), fromText(text))
