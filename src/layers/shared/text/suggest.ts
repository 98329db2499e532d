import { closest, distance } from "fastest-levenshtein"

/** The candidate that `word` is most likely a misspelling of. */
export const nearest = (word: string, candidates: Iterable<string>): string | undefined => {
  const all = [...candidates]
  if (all.length === 0) return undefined
  const best = closest(word, all)
  return distance(word, best) <= Math.max(2, Math.floor(word.length / 3)) ? best : undefined
}

/** A sentence to append to an error, with its leading space, or nothing. */
export const didYouMean = (word: string, candidates: Iterable<string>): string => {
  const best = nearest(word, candidates)
  return best === undefined ? "" : ` Did you mean "${best}"?`
}
