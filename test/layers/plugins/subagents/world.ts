import { Effect, Layer } from "effect"
import { Approval, Host, JobTools, Message, Preset, Sessions, Subagent } from "../../../../src/index.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { tempFolder } from "../../../support/files.js"
import { toolOf } from "../../../support/sessions.js"

export const task = (prompt, more = {}) => ({ tool: "subagent", input: { description: prompt, prompt, ...more } })

export const textsOf = (messages) => messages.map(({ content }) => Message.textOf(content))

/** Answers each message by `plays`, and tool results and notices by repeating them. */
export const player = (plays) =>
  ScriptedModel.make(({ messages }) => {
    const fresh = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
    const last = fresh.at(-1)
    const play = last.role === "tool" ? undefined : plays[last.source.kind === "plugin" ? "notice" : textsOf([last])[0]]
    return (typeof play === "function" ? play({ messages }) : play) ?? textsOf(fresh).join(" + ")
  })

/** Hosts on one home. Each `run` is a process of its own, and `paid` has the runs of a tool that needs approval. */
export const world = (plays, { row = {}, parts = [], answer = { outcome: "deferred" }, ...options } = {}) => {
  const [home, paid, asked] = [tempFolder(), [], []]
  const pay = toolOf("pay", (text) => Effect.sync(() => (paid.push(text), `paid ${text}`)), { access: "external" })
  const jobs = parts.some(({ name }) => name === "tool-jobs") ? [] : [JobTools.plugin]
  const presets = [Preset.make("p", [Subagent.plugin.with({ provider: "spawn", ...row }), pay, ...jobs, ...parts])]
  const answerer = Approval.layer((request) => Effect.sync(() => (asked.push(request), answer)))
  const run = (body, more = {}) =>
    Effect.provide(
      Effect.scoped(Effect.gen(body)),
      Layer.fresh(Host.layer({ home, model: player(plays), presets, overrides: answerer, ...options, ...more }))
    )
  return { run, paid, asked, home }
}

export const pay = (text) => ({ tool: "pay", input: { text } })

export const childLogs = Effect.flatMap(Sessions.list({ subagents: true }), (all) =>
  Effect.forEach(
    all.filter(({ header }) => header.origin === "subagent"),
    ({ id }) => Effect.map(Sessions.read(id), ({ events }) => ({ id, log: events }))
  )
)
