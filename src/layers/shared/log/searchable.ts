// What a search looks at. Every store splits text into words here, so that all of them find the same sessions.
import { textOf } from "../../../services/Message.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { workspaceMoved } from "../../../services/workspaceMoves.js"
import { oneLine } from "../text/clip.js"
import { isSound } from "./isSound.js"

const maxPassageLength = 100_000
const maxTerms = 32

/** Chinese and Japanese have no spaces, so each of their characters is a word. A longer run than 64 is several. */
const word =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{N}]){1,64}/gu

const folded = (text: string): string => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "")

/**
 * The distinct words, in lower case with no accents. They hold only letters and digits, so they are safe in a query.
 */
export const wordsOf = (text: string): Array<string> => [...new Set(folded(text).match(word))]

/** The words to look for. `undefined` if the text has only marks, which no session can match. */
export const termsOf = (text: string = ""): Array<string> | undefined => {
  const terms = wordsOf(text).slice(0, maxTerms)
  return terms.length === 0 && text.trim() !== "" ? undefined : terms
}

export interface Passage {
  readonly seq: number
  readonly text: string
}

/** What some events of a log add to its entry in an index. */
export interface Digest {
  title: string | undefined
  workspace: string | undefined
  readonly passages: Array<Passage>
}

/** The events are as they were stored, and nothing has checked them yet. */
export const digestOf = (events: ReadonlyArray<SessionEvent>): Digest => {
  const digest: Digest = { title: undefined, workspace: undefined, passages: [] }
  for (const event of events) {
    let text = ""
    if (workspaceMoved.is(event)) digest.workspace = event.data.cwd
    else if (is(event, "session/title") && isSound(event)) digest.title = event.data.title
    else if (is(event, "assistant/message") && isSound(event)) text = textOf(event.data.message.content)
    else if (is(event, "user/message") && isSound(event) && event.data.source.kind !== "plugin")
      text = textOf(event.data.content)
    if (text.trim() !== "") digest.passages.push({ seq: event.seq, text: text.slice(0, maxPassageLength) })
  }
  return digest
}

export const hasTerm = (words: ReadonlyArray<string>, term: string): boolean =>
  words.some((each) => each.startsWith(term))

/** A short excerpt that starts a few words before the term. */
export const excerptOf = (text: string, term: string = ""): string => {
  const parts = text.trim().split(/\s+/)
  const start = Math.max(0, parts.findIndex((part) => hasTerm(wordsOf(part), term)) - 3)
  return (start > 0 ? "…" : "") + oneLine(parts.slice(start, start + 40).join(" "), 160)
}
