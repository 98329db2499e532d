// Control characters but tab and newline, and the invisible marks that reorder or hide text.
const unsafe =
  // oxlint-disable-next-line no-control-regex
  /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu

const spelt = (character: string): string => {
  const hex = (character.codePointAt(0) ?? 0).toString(16)
  return hex.length <= 2 ? `\\x${hex.padStart(2, "0")}` : `\\u{${hex}}`
}

/** Text from a model, a tool or a file, with whatever a terminal would obey spelt out instead. */
export const printable = (text: string): string => text.replaceAll("\r\n", "\n").replace(unsafe, spelt)

/**
 * For what a person approves: also spells out what only looks like a space, a line's end or nothing. To a shell that
 * is part of a word, so a `#` after it starts no comment, and a backslash before it continues no line.
 */
export const verbatim = (text: string): string =>
  printable(text.replace(/[^\S \t\n]|[\p{Default_Ignorable_Code_Point}\u2800]/gu, spelt))
