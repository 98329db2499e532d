import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { ApprovalAnswer } from "../../../services/Approval.js"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import { RequestError, type RequestAnswer } from "../../../services/Requests.js"
import { RunAnswer } from "../../../services/RunRequest.js"
import { QuestionsAnswer, type Resolution, Unanswered, type Waiting } from "../../../services/Waiting.js"
import { interruptions } from "../log/closeOpenWork.js"

const readers: Readonly<Record<Waiting["kind"], (answer: unknown) => Either.Either<Resolution, string>>> = {
  approval: (answer) => Either.mapLeft(decodeOutside(ApprovalAnswer)(answer), describeParseError),
  questions: (answer) =>
    Either.mapLeft(
      decodeOutside(Schema.Union(QuestionsAnswer, Unanswered.pick("outcome")))(answer),
      describeParseError
    ),
  run: (answer) => Either.mapLeft(decodeOutside(RunAnswer)(answer), describeParseError)
}

/** Checks that an answer from outside is one that this request takes. */
export const readAnswer = ({ kind, id }: Waiting, answer: RequestAnswer): Either.Either<Resolution, RequestError> =>
  Either.mapLeft(
    readers[kind](Array.isArray(answer) ? { outcome: "answered", answers: answer } : answer),
    (fault) =>
      new RequestError({
        reason: "wrong-kind",
        requestId: id,
        message: `Request ${id} is of kind "${kind}", and this is no answer to it: ${fault}`
      })
  )

const describe = (winner: Resolution): string => {
  if ("cause" in winner && winner.cause !== undefined) return `is closed. ${interruptions[winner.cause]}`
  return `was already ${winner.outcome === "allowed-once" ? "allowed" : winner.outcome === "unavailable" ? "closed" : winner.outcome}`
}

/** For an answer to a request that is not open. */
export const tooLate = (requestId: string, winner: Resolution | undefined): RequestError =>
  winner === undefined
    ? new RequestError({ reason: "not-found", requestId, message: `This session has no request ${requestId}.` })
    : new RequestError({ reason: "closed", requestId, winner, message: `Request ${requestId} ${describe(winner)}.` })
