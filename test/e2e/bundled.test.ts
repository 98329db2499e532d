import * as fs from "node:fs"
import * as path from "node:path"
import { build } from "esbuild"
import { expect, it } from "vitest"
import { version } from "../../src/layers/shared/files/version.js"
import { makeWorld } from "../support/cli.js"
import { projectRoot } from "../support/files.js"
import { mcpHttpServer } from "../support/mcp/httpServer.js"
import { sdkOverStdio } from "../support/mcp/sdkServers.js"

const programFor = (url: string) => `
  import { Effect } from "effect"
  import { Files, Host, Message, Preset, Sessions } from "./src/index.ts"
  import * as Mcp from "./src/mcp.ts"
  import { ScriptedModel } from "./src/testing.ts"

  const model = ScriptedModel.make([
    { tool: "tool_search", input: { query: "answers" } },
    { tool: "mcp__local__plain" },
    { tool: "mcp__remote__echo", input: { text: "remote" } },
    { tool: "read", input: { file_path: "hidden.key" } },
    "Done."
  ])
  const preset = Preset.make("mine", [
    Files.plugin,
    Mcp.server({ serverName: "local", toolSearch: "always", ...${JSON.stringify(sdkOverStdio())} }),
    Mcp.server({ serverName: "remote", url: "${url}" })
  ])
  const program = Effect.gen(function* () {
    yield* (yield* Sessions.open()).prompt("Go.")
    const results = model.requests.at(-1).messages.filter(({ role }) => role === "tool")
    const shipped = yield* Effect.flip(Sessions.open({ preset: "standard" }))
    console.log(JSON.stringify([...results.map(({ content }) => Message.textOf(content)), shipped.message]))
  })
  const host = Host.layer({ model, presets: [preset], hide: ["*.key"], rules: { allow: ["mcp__*"] } })
  Effect.runPromise(Effect.provide(Effect.scoped(program), host))`

// esbuild's usual line for an ES module whose dependencies are CommonJS.
const banner = {
  js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);'
}

it.each(["esm", "cjs"] as const)(
  "runs as one %s bundle with nothing installed beside it, MCP included",
  async (format) => {
    const { url } = await mcpHttpServer()
    const world = makeWorld({ "workspace/hidden.key": "the key" })
    const outfile = path.join(world.root, format === "esm" ? "app.mjs" : "app.cjs")
    const stdin = { contents: programFor(url), resolveDir: projectRoot }
    await build({
      stdin,
      outfile,
      format,
      bundle: true,
      platform: "node",
      logLevel: "error",
      ...(format === "esm" && { banner })
    })
    const { code, stdout, stderr } = await world.bridle([], { program: outfile })
    expect([code, stderr]).toEqual([0, ""])
    expect(JSON.parse(stdout)).toEqual([
      expect.stringContaining("mcp__local__plain"),
      "plain",
      "remote",
      expect.stringMatching(/^Error: .*hid/),
      expect.stringContaining("node_modules/bridle/presets")
    ])
  }
)

it("tells servers the version that the package has", () => {
  expect(JSON.parse(fs.readFileSync(path.join(projectRoot, "package.json"), "utf8"))).toHaveProperty("version", version)
})
