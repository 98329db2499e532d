import { execFileSync } from "node:child_process"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { projectRoot } from "../support/files.js"

const host = `const tool = harness.defineTool({ name: 'shout', description: 'd', execute: () => 'HI' })
return { inject: ['timer'], apply(ctx) { ctx.tools.register(tool); ctx.interval(() => {}, 1000) } }`
const definition = { plugin: { kind: "new", idPrefix: "loud" }, name: "Loud", purpose: "Shouts.", code: { host } }

it("runs a plugin from the bundled CLI, and exits although its timer is set", async () => {
  const server = await chatServer([
    { tool: "cordis_define", input: definition },
    { tool: "cordis_run", input: { pluginId: "loud-1", packageId: "pkg-1", mode: "run" } },
    { tool: "shout" },
    "Done."
  ])
  const args = ["run", ...modelFlags(server), "--preset", "cordis", "--allow", "cordis_run", "Go."]
  expect(await makeWorld().bridle(args)).toMatchObject({ code: 0, stdout: "Done.\n" })
  expect(toolResults(server).at(-1)).toBe("HI")
})

it("runs a plugin from the library's build", () => {
  const program = `
    import * as Effect from "effect/Effect"
    import { Host, Preset, Sessions } from "bridle"
    import { DynamicRunner } from "bridle/dynamic"
    await Effect.gen(function* () {
      const session = yield* Sessions.open()
      const plugins = yield* DynamicRunner.pluginsOf(session)
      yield* plugins.run({ ...(yield* plugins.define(${JSON.stringify(definition)})), by: "person" })
      console.log((yield* session.callTool("shout", {}, { caller: "test" })).content[0].text)
    }).pipe(Effect.scoped, Effect.provide(Host.layer({ presets: [Preset.make("empty", [])] })), Effect.runPromise)`
  const options = { cwd: projectRoot, env: makeWorld().env, encoding: "utf8" } as const
  expect(execFileSync(process.execPath, ["--input-type=module", "-e", program], options)).toBe("HI\n")
})
