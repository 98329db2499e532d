// What a person has typed into a request, and what they must still be told of it once it has closed.
import * as Schema from "effect/Schema"
import { createContext, use } from "react"
import { Answer } from "../../../services/Question.js"
import { noExpiry } from "../../../services/Waiting.js"
import type { KeptSlot } from "../state/Kept.js"
import { useKept } from "../state/useKept.js"

const Asked = Schema.Struct({
  sessionId: Schema.String,
  id: Schema.String,
  title: Schema.String,
  expiresAt: Schema.Number
})
export type Asked = typeof Asked.Type

const AnswerInProgress = Schema.Struct({
  ...Asked.fields,
  answers: Schema.Array(Answer),
  /** A reason, or a note. */
  words: Schema.String,
  /** While an answer is on its way, when the page that sent it was loaded. */
  sentBy: Schema.optional(Schema.Number),
  /** Why the person's answer, or part of it, did not count. It stays until they dismiss it. */
  notice: Schema.optional(Schema.String)
})
export type AnswerInProgress = typeof AnswerInProgress.Type

export const answeringPrefix = "answer:"

export const anyAnswering: Omit<KeptSlot<AnswerInProgress>, "key"> = {
  schema: AnswerInProgress,
  empty: { sessionId: "", id: "", title: "", expiresAt: noExpiry, answers: [], words: "" }
}

export const answeringOf = ({ sessionId, id, title, expiresAt }: Asked): KeptSlot<AnswerInProgress> => ({
  key: `${answeringPrefix}${sessionId} ${id}`,
  schema: AnswerInProgress,
  empty: { sessionId, id, title, expiresAt, answers: [], words: "" }
})

/** The request whose form this is. */
export const AskedContext = createContext<Asked>(anyAnswering.empty)

export const useAnswering = (): readonly [AnswerInProgress, (change: Partial<AnswerInProgress>) => void] =>
  useKept(answeringOf(use(AskedContext)))

/** All that was typed or chosen, as text. */
export const enteredIn = ({ answers, words }: AnswerInProgress): string =>
  [...answers.flatMap(({ selected, custom = "" }) => [...selected, custom]), words]
    .filter((text) => text.trim() !== "")
    .join("\n")
