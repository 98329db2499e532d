import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type { Content } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import { is } from "../../services/SessionEvent.js"
import type { Output } from "../../services/SessionOperations.js"
import { lastTraceOf } from "../shared/log/lookBack.js"
import type { OperationError } from "./refusals.js"

/** A browser has six connections to a server, so no request of the console's waits longer than this for slow work. */
export const briefly = "300 millis"

/** Starts a command, and queues its prompt. One that is slow goes on, and the log shows how it ends. */
export const submitCommand = (
  session: SessionHandle,
  line: string,
  { images, messageId }: { readonly images: ReadonlyArray<Content>; readonly messageId: string }
): Effect.Effect<Output<"submitCommand">, OperationError> =>
  Effect.gen(function* () {
    const queued = (): boolean => lastTraceOf(session.log, messageId) !== undefined
    const isRepeat = session.log.some((event) => is(event, "command/run") && event.data.commandId === messageId)
    if (isRepeat) return { queued: queued() }
    const running = yield* Effect.forkIn(
      Effect.interruptible(
        Effect.scoped(Effect.zipRight(session.hold, session.command(line, { queue: { images, messageId } })))
      ),
      session.scope
    )
    const ended = yield* Effect.timeoutOption(Effect.interruptible(Fiber.await(running)), briefly)
    const result = Option.isSome(ended) ? yield* ended.value : undefined
    return { queued: queued(), ...(result?.kind === "blocked" && { blocked: result.text }) }
  })
