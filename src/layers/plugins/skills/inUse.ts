/** Skills that the model is still following are repeated word for word after a compaction, and not only summarised. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { pluginMessage, textOf, type UserMessage } from "../../../services/Message.js"
import { Models } from "../../../services/Models.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { is } from "../../../services/SessionEvent.js"
import { asString, parseObject } from "../../shared/text/json.js"

const mostChars = 60_000
/** A tenth of the window, at about four characters a token. */
const charsPerWindowToken = 0.4

/** The text of each skill that the model loaded, or that its agent file gave it, by name. */
export const loadedByModel = ({ log }: SessionHandle): Array<readonly [string, string]> => {
  const names = new Map<string, string | undefined>()
  return log.flatMap((event) => {
    if (is(event, "tool/call") && event.data.name === "skill") {
      names.set(event.data.callId, asString(parseObject(event.data.arguments)?.["name"]))
    }
    const given = is(event, "user/message") && asString(event.data.source["skill"])
    if (given) return [[given, textOf(event.data.content)] as const]
    if (!is(event, "tool/result") || event.data.caller !== undefined || event.data.message.isError) return []
    const name = names.get(event.data.message.callId)
    return name === undefined ? [] : [[name, textOf(event.data.message.content)] as const]
  })
}

/** The name and text of each skill that the person ran as one of these commands. */
export const runByPerson = ({ log }: SessionHandle, commands: ReadonlySet<string>): Array<readonly [string, string]> =>
  log.filter(is("user/message")).flatMap(({ data: { source, content } }) => {
    const name = asString(source["command"])
    return name !== undefined && commands.has(name) ? [[name, textOf(content)] as const] : []
  })

/** Messages for the skills that are no longer in the history. If not all fit, the most recently used are kept. */
export const afterCompaction = (
  used: ReadonlyArray<readonly [string, string]>
): Effect.Effect<{ readonly context: ReadonlyArray<UserMessage> }, never, Session> =>
  Effect.gen(function* () {
    const { history, model = "" } = yield* Session
    const kept = history.map(({ content }) => textOf(content))
    const lost = used
      .toReversed()
      .filter(([name], index, all) => all.findIndex(([other]) => other === name) === index)
      .filter(([, text]) => !kept.some((each) => each.includes(text)))
    if (lost.length === 0) return { context: [] }
    const info = yield* Effect.option(
      Effect.flatten(Effect.serviceOption(Models)).pipe(
        Effect.flatMap((models) => models.get(model)),
        Effect.flatMap((client) => client.info)
      )
    )
    let room = Math.min(mostChars, (Option.getOrUndefined(info)?.contextWindow ?? Infinity) * charsPerWindowToken)
    const texts = lost.map(([name, text]) => {
      if (text.length > room) return `The skill "${name}" was in use. Load it again if the task still needs it.`
      room -= text.length
      return `The skill "${name}" was loaded earlier. It holds wherever the task still needs it:\n\n${text}`
    })
    return { context: texts.toReversed().map((text) => pluginMessage("tool-skill", text)) }
  })
