// Control characters but tab and newline, and the invisible marks that reorder or hide text.
const unsafe =
  // oxlint-disable-next-line no-control-regex
  /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu

/** Text from a model, a tool or a file, with whatever a terminal would obey spelt out instead. */
export const printable = (text: string): string =>
  text.replaceAll("\r\n", "\n").replace(unsafe, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16)
    return hex.length <= 2 ? `\\x${hex.padStart(2, "0")}` : `\\u{${hex}}`
  })
