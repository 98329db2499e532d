import * as fs from "node:fs"
import * as path from "node:path"
import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Host, Message, type Plugin, Preset, Sessions, type Tool } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import { ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../files.js"

const helpers = pathToFileURL(path.join(import.meta.dirname, "serve.mjs"))

/** Set by a test file, for all of its `stdioServer`s to speak only revision 2026-07-28. */
export const era = { modern: false }

/** The config of a server with this source, which can use `fs` and all that `serve.mjs` exports. */
export const stdioServer = (source: string, serverName = "srv") => {
  const imports = `import * as fs from "node:fs"\nimport { ask, never, send, serve, text } from "${helpers}"\n`
  const cwd = tempFolder({ "server.mjs": imports + source })
  return {
    serverName,
    command: process.execPath,
    args: [path.join(cwd, "server.mjs"), ...(era.modern ? ["--modern"] : [])],
    cwd
  }
}

export const readIn = ({ cwd }: { cwd: string }, name: string) => fs.readFileSync(path.join(cwd, name), "utf8")

export const quickly = { initialDelayMs: 10, maxDelayMs: 50 }

type HostOptions = Host.Options<never, never, Plugin.AnyLayer>

/** A host whose one preset has these plugins, and whose model calls nothing unless it is given a script. */
export const mcpHost = Effect.fnUntraced(function* (
  plugins: Array<Plugin.Any | Tool.Tool>,
  { script, ...options }: HostOptions & { script?: Parameters<typeof ScriptedModel.make>[0] } = {}
) {
  const model = ScriptedModel.make(script ?? (() => "Done."))
  const notices: Array<string> = []
  const waits: Array<string> = []
  const services = yield* Layer.build(
    Host.layer({
      model,
      presets: [Preset.make("p", plugins)],
      rules: { allow: ["mcp__*", "read_mcp_resource"] },
      // Whether a real server is slow enough to be waited for depends on the machine.
      onNotice: ({ text }) => Effect.sync(() => void (text.startsWith("Waiting") ? waits : notices).push(text)),
      ...options
    })
  )
  const open = (given?: Parameters<typeof Sessions.open>[0]) => Effect.provide(Sessions.open(given), services)
  return { model, notices, waits, services, open }
})

/** One session on such a host, after its first turn. */
export const mcpSession = Effect.fnUntraced(function* (...given: Parameters<typeof mcpHost>) {
  const host = yield* mcpHost(...given)
  const session = yield* host.open()
  yield* session.prompt("Go.")
  const servers = yield* Mcp.McpSupervisor.visibleTo(session)
  const outcome = (name: string, args = {}) => session.callTool(name, args, { caller: "test" })
  return {
    ...host,
    session,
    servers,
    server: servers[0],
    outcome,
    call: (name: string, args = {}) => Effect.map(outcome(name, args), ({ content }) => Message.textOf(content)),
    toolNames: () => mcpToolsIn(session.tools)
  }
})

export const mcpToolsIn = (tools: ReadonlyArray<{ name: string }>) =>
  tools.map(({ name }) => name).filter((name) => name.startsWith("mcp__"))

export const reaches = (server: Mcp.McpServer, tag: Mcp.McpState["_tag"]) =>
  Stream.runDrain(Stream.takeUntil(server.changes, ({ state }) => state._tag === tag))

/** A zombie that nobody has reaped runs no more. */
export const isRunning = (pid: number) => {
  try {
    process.kill(pid, 0)
    return !fs.existsSync("/proc/self") || !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"))
  } catch {
    return false
  }
}
