import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Notices } from "../../../services/Notices.js"
import { isWider } from "../../../services/Permissions.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { Sessions } from "../../../services/Sessions.js"
import * as Tool from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { Asked, dataOf, type Logged, owedTo, type BackgroundTask } from "../../shared/background/events.js"
import { followInBackground } from "./background.js"
import { checkRoom, failed, forgive, hand, owe } from "./starting.js"

/** The first task of each subagent that takes more messages. */
const childrenOf = (parent: Logged): Array<BackgroundTask> =>
  dataOf(parent, Asked).filter(
    ({ continuable, sessionId }, index, all) =>
      continuable && all.findIndex((task) => task.sessionId === sessionId) === index
  )

const unknownAgent = (id: string, parent: SessionHandle): Tool.ToolError => {
  const known = childrenOf(parent).map(({ sessionId }) => sessionId)
  const message = `You have no subagent "${id}" that takes messages. Yours: ${known.join(", ") || "none"}.`
  return new Tool.ToolError({ code: "UNKNOWN_AGENT", message })
}

const send = Effect.fnUntraced(function* (id: string, text: string) {
  const parent = yield* Session
  const first = childrenOf(parent).find(({ sessionId }) => sessionId === id)
  if (first === undefined) return yield* unknownAgent(id, parent)
  if (text.trim() === "") return yield* new Tool.ToolError({ code: "INVALID_ARGS", message: "The message is empty." })
  yield* checkRoom
  const task: BackgroundTask = { ...first, messageId: crypto.randomUUID() }
  const wasBusy = owedTo(parent).some(({ sessionId }) => sessionId === id)

  const give = Effect.gen(function* () {
    const child = yield* Sessions.revive(id)
    const { mode } = yield* (yield* ToolCall).confinement
    if (isWider(child.permissions.sandbox, mode)) {
      if (!wasBusy) yield* child.close()
      return yield* failed({ message: `This call is held to ${mode}, and that subagent is not. Start a new one.` })
    }
    // Drop messages that a restart left unread. The model was told of them, and they must not run before this one.
    const owed = owedTo(parent).map(({ messageId }) => messageId)
    for (const { message } of child.queue.messages) {
      if (message.source.kind === "delegation" && !owed.includes(message.id)) yield* child.queue.remove(message.id)
    }
    if (!wasBusy) yield* parent.emit("subagent/start", { child, provider: task.provider })
    yield* hand(child, task, text)
    yield* followInBackground(child, task)
  })
  yield* Effect.onError(Effect.zipRight(owe(task), Effect.mapError(give, failed)), () => forgive(task))
  return `The message is queued for subagent ${id}. You will be told its answer.`
})

const sendMessage = Tool.make("send_message", {
  description:
    "Give one of your subagents another message. It remembers its earlier work, and reads this when its present " +
    "turn is over. This returns at once, and you get a notice with the answer.",
  parameters: Schema.Struct({
    subagent_id: Schema.String.annotations({ description: "The id that starting it gave." }),
    message: Schema.String
  }),
  otherNames: { aliases: { agent_id: "subagent_id" } },
  access: "confined",
  execute: ({ subagent_id, message }) => Effect.uninterruptible(send(subagent_id, message))
})

const descendsFrom = ({ parent }: SessionHandle, ancestor: SessionHandle): boolean =>
  parent !== undefined && (parent === ancestor || descendsFrom(parent, ancestor))

interface Listed {
  readonly id: string
  readonly title: string
  readonly state: "running" | "idle" | "ready"
  readonly depth: number
}

const listAgents = (parent: Logged, deep: boolean, depth = 0): Effect.Effect<Array<Listed>, never, Sessions> =>
  Effect.map(
    Effect.forEach(childrenOf(parent), ({ sessionId: id, title }) =>
      Effect.gen(function* () {
        const live = Option.getOrUndefined(yield* Sessions.get(id))
        const self: Listed = {
          id,
          title,
          depth,
          state: live?.status === "running" ? "running" : live ? "idle" : "ready"
        }
        if (!deep) return [self]
        const stored = Effect.map(Sessions.read(id), ({ header, events }): Logged => ({ header, log: events }))
        const logged = live ?? Option.getOrUndefined(yield* Effect.option(stored))
        return [self, ...(logged ? yield* listAgents(logged, deep, depth + 1) : [])]
      })
    ),
    (lists) => lists.flat()
  )

const interruptAgent = Tool.make("interrupt_agent", {
  description:
    "Stop the present turn of one of your subagents, or of one of theirs. It keeps its history, its queued " +
    "messages and its own subagents.",
  parameters: Schema.Struct({ agent_id: Schema.String }),
  otherNames: { aliases: { subagent_id: "agent_id" } },
  access: "confined",
  execute: Effect.fnUntraced(function* ({ agent_id: id }) {
    const caller = yield* Session
    const agent = Option.getOrUndefined(Option.filter(yield* Sessions.get(id), (live) => descendsFrom(live, caller)))
    if (agent === undefined && !(yield* listAgents(caller, true)).some((listed) => listed.id === id)) {
      return yield* unknownAgent(id, caller)
    }
    if (agent === undefined || (agent.status !== "running" && agent.requests.waiting.length === 0)) {
      return `Subagent ${id} has no turn to stop.`
    }
    yield* agent.cancel({ cause: "parent", keepInbox: true })
    return `Stopped the turn of subagent ${id}.`
  })
})

const listTool = Tool.make("list_agents", {
  description:
    "List your subagents that take messages. Each is running, idle (loaded, as while it waits for a person) or " +
    "ready (stored, and woken by a message). You are told when one answers, so do not poll.",
  parameters: Schema.Struct({ scope: Schema.optional(Schema.Literal("children", "descendants")) }),
  otherNames: {},
  access: "read",
  concurrencySafe: true,
  execute: ({ scope }) => Effect.flatMap(Session, (session) => listAgents(session, scope === "descendants")),
  render: (all) =>
    all.map(({ id, title, state, depth }) => `${"  ".repeat(depth)}${id} [${state}] — ${title}`).join("\n") ||
    "No subagents."
})

const offer = <R>(tool: Tool.Tool<R>): ReturnType<typeof Registry.tool<R>> =>
  Effect.flatMap(Registry, (registry) => registry.tool(tool, { fallback: true }))

/** The `tool-subagent-control` row: `send_message` and `interrupt_agent`, for `backgroundMode: continuable`. */
export const plugin: Plugin.Plugin<never, Registry | Sessions | Notices> = Plugin.make({
  name: "tool-subagent-control",
  needs: [Sessions],
  standing: Layer.scopedDiscard(Effect.zipRight(offer(sendMessage), offer(interruptAgent)))
})

/** The `tool-subagent-control/list-agents` row: `list_agents`. */
export const listPlugin: Plugin.Plugin<never, Registry | Sessions> = Plugin.make({
  name: "tool-subagent-control/list-agents",
  needs: [Sessions],
  standing: Layer.scopedDiscard(offer(listTool))
})
