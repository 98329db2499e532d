// The program under test. In production it calls a hosted model, an MCP server, a hook script and a shell.
import { Bash, Host, Model, Persona, type Plugin, Preset, Sessions } from "bridle"
import * as Hooks from "bridle/hooks"
import * as Mcp from "bridle/mcp"
import { Effect, Schema } from "effect"

const release = Preset.make("release", [
  Persona.make("You prepare releases. Run the tests, and close the tickets that are done."),
  Bash.plugin,
  Mcp.server({ serverName: "tracker", command: "tracker-mcp" }),
  Hooks.claudeCode.with({
    hooks: { PreToolUse: [{ matcher: "Bash", hooks: [{ type: "command", command: "./guard-shell" }] }] }
  })
])

/** Production gives no `overrides`. */
export const releaseHost = <Override extends Plugin.AnyLayer = never>(overrides?: ReadonlyArray<Override>) =>
  Host.layer({
    model: Model.deepseek("deepseek-flash"),
    presets: [release],
    rules: { allow: ["mcp__tracker__list_*"] },
    overrides
  })

const Report = Schema.Struct({ ready: Schema.Boolean, why: Schema.String })

export const prepareRelease = (version: string) =>
  Effect.gen(function* () {
    const session = yield* Sessions.open({ preset: release })
    const turn = yield* session.prompt(`Prepare release ${version}.`, { output: Report })
    return turn.output
  }).pipe(Effect.scoped)
