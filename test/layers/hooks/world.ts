// An in-process host with the built-in tools and the hooks in a temporary home.
import * as fs from "node:fs"
import * as path from "node:path"
import { Effect, Layer } from "effect"
import { vi } from "vitest"
import * as Hooks from "../../../src/hooks.js"
import { Bash, Files, Host, Preset, Search, Sessions, Subagent } from "../../../src/index.js"
import { FakeHookRunner, ScriptedModel } from "../../../src/testing.js"
import { textOfRequest } from "../../support/agent.js"
import { tempFolder } from "../../support/files.js"
import { eventsOf } from "../../support/sessions.js"

/** In place of the machine's own managed settings. */
const managed = vi.hoisted(() => ({ "claude-code": [], codex: [] }))
vi.mock("../../../src/layers/hooks/config/managedFiles.js", () => ({ managedFiles: managed }))

export const dialects = ["claude-code", "codex"] as const

export const userFile = { "claude-code": "home/.claude/settings.json", codex: "home/.codex/hooks.json" }

export const bash = (command: string, more = {}) => ({ tool: "bash", input: { command, description: "Try", ...more } })

/** Leaves the file `ran`, and prints a word that is not in the command. */
export const touch = bash("touch ran; echo tool'-'output")

/** An event's list. A string is a command. */
export const group = (handlers, matcher?) => [
  {
    matcher,
    hooks: [handlers].flat().map((one) => (typeof one === "string" ? { type: "command", command: one } : one))
  }
]

/** A hook on each of these events, whose command is the event's name. */
export const each = (...events: Array<string>) => Object.fromEntries(events.map((event) => [event, group(event)]))

export const specific = (hookEventName: string, fields, top = {}) => ({
  json: { hookSpecificOutput: { hookEventName, ...fields }, ...top }
})

export const deny = (reason = "the-reason", top = {}) =>
  specific("PreToolUse", { permissionDecision: "deny", permissionDecisionReason: reason }, top)

export const rewrite = (updatedInput) => specific("PreToolUse", { permissionDecision: "allow", updatedInput })

/** Waits, in real time, until the assertion holds. */
export const eventually = (check: () => void) => Effect.promise(() => vi.waitFor(check, { timeout: 60_000 }))

/**
 * `hooks` go in the dialect's user file. `replies` are by command, and make the runner a fake: a list is played once,
 * and a function gets the request. The model plays `script`, then says "done".
 */
export const hookWorld = (dialect, options) =>
  Effect.gen(function* () {
    const { hooks, replies, script = [], files, parts = [], overrides = Layer.empty, open } = options
    const root = tempFolder({
      "repo/.git/HEAD": "ref: refs/heads/main\n",
      ...(hooks && { [userFile[dialect]]: { hooks } }),
      ...files
    })
    const at = (name: string) => path.join(root, name)
    for (const name of dialects) managed[name] = [at(`etc/${name}`)]
    const steps = [...script]
    const model = ScriptedModel.make(
      (request) => {
        const step = options.aside?.(request) ?? steps.shift() ?? "done"
        return typeof step === "function" ? step(request) : step
      },
      { contextWindow: 100_000 }
    )
    const runner = FakeHookRunner.make((request) => {
      const reply = replies[request.label]
      return Array.isArray(reply) ? reply.shift() : typeof reply === "function" ? reply(request) : reply
    })
    const notices = { warning: [], info: [] }
    const tools = [Bash.plugin, Files.plugin, Search.plugin, Subagent.plugin.with({ provider: "spawn" })]
    const host = yield* Layer.build(
      Host.layer({
        model,
        presets: [Preset.make("test", [...tools, ...parts]), ...(options.presets ?? [])],
        plugins: options.plugins ?? [Hooks.usual([dialect].flat()), Hooks.skills],
        workspace: at("repo"),
        userHome: at("home"),
        sandbox: "danger-full-access",
        onNotice: ({ level, text }) => Effect.sync(() => void notices[level].push(text.replaceAll(`${root}/`, ""))),
        overrides: replies === undefined ? overrides : Layer.merge(runner.layer, overrides),
        ...(typeof options.settings === "function" ? options.settings(at) : options.settings)
      })
    )
    const sessions = yield* Effect.provide(Sessions, host)
    const session = yield* sessions.open(open)
    return {
      at,
      sessions,
      session,
      model,
      warnings: notices.warning,
      infos: notices.info,
      requests: runner.requests,
      /** The commands of the hooks that ran, in order. */
      ran: () => eventsOf(session, "hook/invoked").map(({ label }) => label),
      events: () => runner.requests.map(({ event }) => event),
      payloads: (event: string) =>
        runner.requests.filter((request) => request.event === event).map(({ payload }) => payload),
      /** All that the model had before it in its last request. */
      seen: () => textOfRequest(model.requests.at(-1)),
      has: (name: string) => fs.existsSync(at(`repo/${name}`)),
      read: (name: string) => fs.readFileSync(at(`repo/${name}`), "utf8")
    }
  })

/** The same, after one turn. */
export const afterTurn = (dialect, options) =>
  Effect.flatMap(hookWorld(dialect, options), (world) =>
    Effect.map(world.session.prompt("the-prompt"), (turn) => ({ ...world, turn }))
  )
