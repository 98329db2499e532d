/** `JSON.parse` takes any depth, but writing or copying a value overflows the stack a few thousand levels down. */
export const maxNesting = 256

export const nestsTooDeeply = (value: unknown, levelsLeft: number = maxNesting): boolean =>
  typeof value === "object" &&
  value !== null &&
  (levelsLeft === 0 || Object.values(value).some((inner) => nestsTooDeeply(inner, levelsLeft - 1)))
