import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { Command } from "../../../services/Command.js"
import type { CallInfo, Verdict } from "../../../services/ExtensionPoints.js"
import { lastIn } from "../../../services/lastIn.js"
import { type Message, pluginMessage, type UserMessage, userMessage } from "../../../services/Message.js"
import { isPlanning, planModeChanged } from "../../../services/PlanMode.js"
import * as Plugin from "../../../services/Plugin.js"
import { Questions } from "../../../services/Questions.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import * as Tool from "../../../services/Tool.js"

const defaultSection = `# Plan mode
The user wants a plan before anything changes. You can read, search and run commands, but nothing can be written.
Study the code until you know which files change and how you will check the result. Then call exit_plan_mode with the plan.
Only the user's acceptance of that call ends plan mode.`

const forSubagents = "# Plan mode\nNothing can be written for now. Read, search and report what you find."

const Config = Schema.Struct({
  /** What the model is told when the mode begins. */
  section: Schema.optionalWith(Schema.String, { default: () => defaultSection }),
  /** Tools that no sandbox holds, but that you know to change nothing. */
  readOnlyTools: Schema.optionalWith(Schema.Array(Schema.String), { default: () => [] })
})

/** Plan mode refuses these tools itself, since the sandbox's refusal would suggest asking for a wider sandbox. */
const writers = ["write", "edit"]

const hold = ({ name, access }: CallInfo, readOnlyTools: ReadonlyArray<string>): Verdict => {
  const isHeld = access === "read" || (access === "confined" && !writers.includes(name))
  if (isHeld || readOnlyTools.includes(name)) return { sandbox: "read-only" }
  const reason = `Plan mode is on, and ${name} could change something. Put this step in the plan, and call exit_plan_mode.`
  return { decision: "deny", reason }
}

const accept = "Accept"

const exitPlanMode = Tool.make("exit_plan_mode", {
  otherNames: {},
  description: "In plan mode only: shows your finished plan to the user. If they accept it, plan mode ends.",
  parameters: Schema.Struct({
    plan: Schema.String.annotations({ description: "Markdown: what changes, in which files, and how to check it." })
  }),
  access: "read",
  resumable: true,
  display: ({ plan }) => ({ kind: "think", title: plan }),
  execute: Effect.fnUntraced(function* ({ plan }) {
    const session = yield* Session
    const refuse = (code: string, message: string): Tool.ToolError => new Tool.ToolError({ code, message })
    if (!isPlanning(session)) return yield* refuse("NOT_PLANNING", "Plan mode is off. Go ahead with the work.")
    if (plan.trim() === "") return yield* refuse("INVALID_ARGS", "The plan is blank. Write it out in full.")
    const review = (yield* Questions).ask([
      {
        id: "plan",
        header: "Plan",
        question: "Go ahead with this plan?",
        detail: plan,
        options: [{ label: accept }, { label: "Keep planning" }],
        intent: { kind: "plan-review", approve: accept }
      }
    ])
    const [answer] = yield* Effect.mapError(review, ({ code }) =>
      refuse(code, "Nobody reviewed the plan, so plan mode is still on. Give the plan as your answer, and stop.")
    )
    if (answer?.selected.includes(accept) && !answer.custom) {
      yield* session.append(planModeChanged, { active: false, plan })
      return `The user accepted the plan. Plan mode is off: carry the plan out.${answer.note ? ` They add: ${answer.note}` : ""}`
    }
    return answer?.custom
      ? `Plan mode is still on. Revise the plan and present it again. The user says: ${answer.custom}`
      : "The user did not accept the plan, and plan mode is still on. Ask what should change."
  })
})

const planCommand: Command<Session> = {
  name: "plan",
  description: "Change nothing until you have accepted a plan",
  hint: "[task | off]",
  handler: Effect.fnUntraced(function* (args) {
    const session = yield* Session
    const active = args.toLowerCase() !== "off"
    if (active !== isPlanning(session)) yield* session.append(planModeChanged, { active })
    if (!active) return "Plan mode is off."
    if (args !== "" && args.toLowerCase() !== "on") return { prompt: args }
    return "Plan mode is on: nothing is written until you accept a plan. /plan off ends it."
  })
}

/** The plan that was accepted in this turn or the one before, which is likely the work in hand. */
const restated = ({ log }: SessionHandle): Array<UserMessage> => {
  const accepted = log.findLast(planModeChanged.is)
  if (accepted?.data.plan === undefined) return []
  if (log.slice(accepted.seq).filter(({ type }) => type === "turn/start").length > 1) return []
  return [pluginMessage("plan-mode", `The plan that the user accepted:\n\n${accepted.data.plan}`)]
}

const modeToldBy = (message: Message): unknown =>
  message.role === "user" && message.source.plugin === "plan-mode" ? message.source["mode"] : undefined

const lastTold = lastIn((message: Message) => modeToldBy(message) !== undefined)

/**
 * The mode, if it is not the one that the model's history last told of. It is a message and not part of the system
 * prompt, so that the request's prefix stays as it was.
 */
const news = (session: SessionHandle, section: string): Array<UserMessage> => {
  const mode = !isPlanning(session) ? "off" : session.parent ? "subagent" : "on"
  const told = lastTold(session.history)
  if (mode === (told === undefined ? "off" : modeToldBy(told))) return []
  const text = { off: "Plan mode is off.", subagent: forSubagents, on: section.trim() || "Plan mode is on." }[mode]
  return [userMessage(text, { kind: "plugin", plugin: "plan-mode", mode })]
}

const register = Effect.fnUntraced(function* ({ section, readOnlyTools }: typeof Config.Type) {
  yield* Registry.tool(exitPlanMode)
  yield* Registry.command(planCommand)
  yield* Registry.on("agent/pre-step", ({ messages }) =>
    Effect.map(Session, (session) => {
      const added = news(session, section)
      return added.length === 0 ? undefined : { kind: "enter" as const, messages: [...added, ...messages] }
    })
  )
  yield* Registry.on("compaction/end", () =>
    Effect.map(Session, (session) => ({ context: [...news(session, section), ...restated(session)] }))
  )
  yield* Registry.on(
    "tools/pre-execute",
    (call) => Effect.map(Session, (session) => (isPlanning(session) ? hold(call, readOnlyTools) : undefined)),
    { recheck: true }
  )
})

/** The `plan-mode` row. The mode is in the log, so it survives resume and fork. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Questions> = Plugin.make({
  name: "plan-mode",
  config: Config,
  needs: [Questions],
  events: [planModeChanged],
  standing: (config) => Layer.scopedDiscard(register(config))
})
