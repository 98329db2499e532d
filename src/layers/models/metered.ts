import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { hasTokens, type Message, type Usage } from "../../services/Message.js"
import type {
  GenerateOptions,
  ModelClient,
  ModelDelta,
  ModelReply,
  ModelRequest,
  ReplyProgress
} from "../../services/Models.js"
import { afterwards } from "../shared/effect/within.js"
import { blockTokens, bytesPerToken, textTokens } from "../shared/text/tokens.js"
import { priced } from "./prices.js"

/** A conversation's last request whose size the provider reported. */
interface Counted {
  readonly messages: number
  readonly usage: Usage
}

const tokensIn = (messages: ReadonlyArray<Pick<Message, "content">>): number =>
  messages.flatMap(({ content }) => content.map(blockTokens)).reduce((sum, each) => sum + each, 0)

/** Only what is new since the last report is guessed. The rest is taken to be cached, if the provider caches. */
const estimatePrompt = (
  { system, tools, messages }: ModelRequest,
  last: Counted | undefined
): Omit<Usage, "outputTokens"> => {
  if (last === undefined) return { inputTokens: textTokens(system + JSON.stringify(tools)) + tokensIn(messages) }
  const { inputTokens, cacheReadTokens, cacheWriteTokens } = last.usage
  return {
    inputTokens: inputTokens + tokensIn(messages.slice(last.messages)),
    ...(Boolean(cacheReadTokens || cacheWriteTokens) && { cacheReadTokens: inputTokens })
  }
}

/** Not a spread, which on Node 20 gives each result a hidden class of its own, and slows all code that reads it. */
export const withOptions = (given: GenerateOptions | undefined, more: GenerateOptions): GenerateOptions =>
  Object.assign({}, given, more)

/** Gives each reply its cost, and reports what a try used if it ends without one. */
export const metered = (name: string, client: ModelClient): ModelClient => {
  const { cost } = client
  const counted = new WeakMap<ReadonlyArray<Message>, Counted>()

  const estimate = (request: ModelRequest, outputTokens: number, reported?: Usage): Usage => {
    if (reported !== undefined && reported.outputTokens > 0) return priced(reported, cost)
    const prompt = reported?.inputTokens ? reported : estimatePrompt(request, counted.get(request.messages))
    return priced({ ...prompt, outputTokens, estimated: true }, cost)
  }

  const withCost = (request: ModelRequest, reply: ModelReply): ModelReply => {
    if (cost === undefined && !hasTokens(reply.usage)) return reply
    // A server that reports no tokens has still used some, so estimate them.
    if (!hasTokens(reply.usage)) return { ...reply, usage: estimate(request, tokensIn([reply])) }
    counted.set(request.messages, { messages: request.messages.length, usage: reply.usage })
    return cost === undefined ? reply : { ...reply, usage: priced(reply.usage, cost) }
  }

  const generate: ModelClient["generate"] = (request, onDelta, options) =>
    Effect.uninterruptibleMask((restore) => {
      let progress: ReplyProgress | undefined
      /** For a client that reports no progress of its own. */
      let streamed = 0
      const watch = (delta: ModelDelta): void => {
        if (delta.kind !== "retry") streamed += delta.text.length
        onDelta?.(delta)
      }
      const onSent = (sent: ReplyProgress): void => void (progress = sent)

      const report = (cause: Cause.Cause<unknown>): void => {
        const bytes = progress?.bytes ?? streamed
        // A refusal is free. A prompt that was sent and then cancelled is charged for, however little came back.
        const wasCharged = bytes > 0 || progress?.usage !== undefined || (progress && Cause.isInterrupted(cause))
        if (wasCharged)
          options?.onUnfinished?.(estimate(request, Math.ceil(bytes / bytesPerToken), progress?.usage), name)
      }

      return afterwards(
        restore(Effect.suspend(() => client.generate(request, watch, withOptions(options, { onSent })))),
        (exit) => {
          if (exit._tag === "Success") return Effect.succeed(withCost(request, exit.value))
          report(exit.cause)
          return exit
        }
      )
    })
  return { info: client.info, cost, generate }
}
