import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Deferral } from "../../services/Approval.js"
import type { Answer, Question, QuestionError, QuestionRequest, Questions } from "../../services/Questions.js"
import { awaited, type Eventual } from "../shared/effect/awaited.js"
import { layerWith } from "./QuestionsLive.js"

export interface FakeQuestions {
  readonly layer: Layer.Layer<Questions>
  /** Every request that reached the provider. */
  readonly requests: ReadonlyArray<QuestionRequest>
}

/** A string picks the option with that label, or else is the person's own words. `undefined` skips the question. */
export type Reply = string | Omit<Answer, "id"> | undefined

const toAnswer = ({ id, options = [] }: Question, reply: Reply): Answer => {
  if (typeof reply !== "string") return { id, selected: [], ...reply }
  return options.some(({ label }) => label === reply) ? { id, selected: [reply] } : { id, selected: [], custom: reply }
}

/** The live service, with all its checks, and a scripted person. */
export const make = (
  reply?: Reply | Deferral | ((question: Question) => Eventual<Reply, QuestionError>)
): FakeQuestions => {
  const requests: Array<QuestionRequest> = []
  const layer = layerWith((request) => {
    requests.push(request)
    if (typeof reply === "object" && "outcome" in reply) return Effect.succeed(reply)
    return Effect.forEach(request.questions, (question) => {
      const given = typeof reply === "function" ? reply(question) : reply
      return Effect.map(awaited<Reply | undefined, QuestionError>(given), (said) => toAnswer(question, said))
    })
  })
  return { layer, requests }
}
