// An in-process host for plugins that read a person's folders.
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Host, Message, type ModelRequest, type Plugin, Preset, Sessions, type Tool } from "../../src/index.js"
import { FakeQuestions, ScriptedModel } from "../../src/testing.js"
import { tempFolder } from "./files.js"

export interface AgentOptions {
  /** Relative to a root that holds `home/` (the user's), `home/.bridle/` and `repo/`, a repository. */
  files?: Record<string, unknown>
  /** From each link to its target, both relative to the root. */
  links?: Record<string, string>
  workspace?: string
  /** Where the root is made. Under /tmp, the sandbox hides all but the workspace. */
  place?: string
  model?: ScriptedModel.ScriptedModel
  /** What the person says to questions. Without it, nobody is there. */
  person?: Parameters<typeof FakeQuestions.make>[0]
  settings?: (root: string) => Host.Options
}

export const textOfRequest = ({ messages }: ModelRequest) =>
  messages.map(({ content }) => Message.textOf(content)).join("\n")

export const agentWorld = (parts: Array<Plugin.Any | Tool.Tool<unknown>>, options: AgentOptions = {}) =>
  Effect.gen(function* () {
    const { model = ScriptedModel.make(() => "done"), workspace = "repo", person } = options
    const root = tempFolder({ "repo/.git/HEAD": "", "home/.bridle/.keep": "", ...options.files }, options.place)
    const at = (name: string) => path.join(root, name)
    for (const [link, target] of Object.entries(options.links ?? {})) {
      fs.mkdirSync(path.dirname(at(link)), { recursive: true })
      fs.symlinkSync(at(target), at(link))
    }
    const warnings: Array<string> = []
    const host = yield* Layer.build(
      Host.layer({
        model,
        presets: [Preset.make("test", parts as Array<Plugin.Plugin>)],
        workspace: at(workspace),
        userHome: at("home"),
        home: at("home/.bridle"),
        onNotice: ({ level, text }) =>
          Effect.sync(() => void (level === "warning" && warnings.push(text.replaceAll(`${root}/`, "")))),
        overrides: person === undefined ? undefined : FakeQuestions.make(person).layer,
        ...options.settings?.(root)
      })
    )
    const sessions = yield* Effect.provide(Sessions, host)
    const session = yield* sessions.open()
    const lastRequest = () => model.requests[model.requests.length - 1]
    return {
      root,
      at,
      warnings,
      sessions,
      session,
      lastRequest,
      /** Takes a turn, and gives its system prompt with the root left out of paths. */
      system: Effect.map(session.prompt("Hello."), () => lastRequest().system.replaceAll(`${root}/`, "")),
      call: (name: string, args: Message.JsonObject = {}) =>
        Effect.map(session.callTool(name, args, { caller: "test" }), ({ content }) =>
          Message.textOf(content).replaceAll(`${root}/`, "")
        )
    }
  })
