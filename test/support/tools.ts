import * as fs from "node:fs"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Bash, Files, Host, JobTools, Message, Preset, Search, Sessions } from "../../src/index.js"
import { FakeApproval, ScriptedModel } from "../../src/testing.js"
import { systemProgram } from "./systemProgram.js"

export const hasSandbox =
  process.platform === "darwin" || systemProgram("bwrap", "sudo apt install bubblewrap") !== undefined

export const standardTools = [Bash.plugin, Files.plugin, Search.plugin, JobTools.plugin]

/**
 * A session with the built-in tools, by default with no sandbox. `call` has the model make one call in a turn of its
 * own, and gives the logged result with its text. A subagent makes the call that its prompt holds as JSON.
 */
export const openTools = (workspace: string, options: Record<string, unknown> = {}) =>
  Effect.gen(function* () {
    const { tools = standardTools, answer = { outcome: "rejected" }, overrides = Layer.empty, ...settings } = options
    const approval = FakeApproval.make(answer)
    const model = ScriptedModel.make(({ messages }) => {
      const last = messages.findLast((message) => message.role !== "user" || message.source.kind !== "plugin")
      const text = Message.textOf(last.content)
      if (last.role !== "tool" && text.startsWith('[{"tool"')) return JSON.parse(text)
      return last.role === "tool" ? text || "Done." : JSON.parse(text.slice(text.indexOf('{"tool"')))
    })
    const host = yield* Layer.build(
      Host.layer({
        model,
        workspace,
        sandbox: "danger-full-access",
        approval: "ask",
        presets: [Preset.make("tools", tools)],
        overrides: Layer.mergeAll(approval.layer, overrides),
        ...settings
      })
    )
    const session = yield* Effect.provide(Sessions.open(), host)
    const call = (tool: string, input: object = {}) =>
      Effect.map(session.prompt(JSON.stringify({ tool, input })), () => {
        const result = session.log.findLast(({ type }) => type === "tool/result").data
        const { content, isError } = session.history.findLast(({ role }) => role === "tool")
        return { ...result, content, isError, text: Message.textOf(content) }
      })
    const bash = (command: string, more: object = {}) => call("bash", { command, ...more })
    return { session, call, bash, host, model, asked: approval.requests }
  })

/** A `sleep` that no other test runs, and a count of the processes on this machine that are running it. */
export const uniqueSleep = () => {
  const seconds = `600.${Math.floor(Math.random() * 1e9)}`
  const isIt = (pid: string) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, "latin1") === `sleep\0${seconds}\0`
    } catch {
      return false
    }
  }
  return { command: `sleep ${seconds}`, running: () => fs.readdirSync("/proc").filter(isIt).length }
}

export const until = (condition: () => boolean) =>
  Effect.repeat(Effect.sleep(10), { until: condition }).pipe(Effect.timeout("20 seconds"))
