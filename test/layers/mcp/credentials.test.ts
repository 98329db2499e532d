import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { afterEach, vi } from "vitest"
import * as Hooks from "../../../src/hooks.js"
import { Bash } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import { tempFolder } from "../../support/files.js"
import { mcpSession, stdioServer } from "../../support/mcp/sessions.js"

afterEach(() => vi.unstubAllEnvs())

const variables = (text: string) => text.match(/^\w+(?==value-of-)/gm)?.sort()

it.scopedLive(
  "keeps a variable that fills a credential from hooks, commands and other servers, whatever its name",
  () =>
    Effect.gen(function* () {
      for (const name of ["IN_ENV", "IN_FLAG", "IN_ROW", "PASSED", "REGION"]) vi.stubEnv(name, `value-of-${name}`)
      const { command, args } = stdioServer(
        'serve({ tools: { env: () => Object.entries(process.env).map((pair) => pair.join("=")).join("\\n") } })'
      )
      const env = { API_KEY: "${IN_ENV}", OTHER_KEY: "${PASSED}" }
      const owner = { command, args: [...args, "--token", "${IN_FLAG}", "--region=${REGION}"], env }
      const workspace = tempFolder({ ".mcp.json": { mcpServers: { owner } } })
      const { call } = yield* mcpSession(
        [
          Hooks.claudeCode.with({ hooks: { SessionStart: [{ hooks: [{ command: "env > hook.txt" }] }] } }),
          Mcp.server({ serverName: "other", command, args }),
          Mcp.server({ serverName: "row", command, args, env: { ROW_TOKEN: process.env.IN_ROW } }),
          Mcp.configFiles({ workspace: true }),
          Bash.plugin
        ],
        { workspace, trusts: () => Effect.succeed(true), sandbox: "danger-full-access", passEnv: { shell: ["PASSED"] } }
      )
      expect(variables(fs.readFileSync(path.join(workspace, "hook.txt"), "utf8"))).toEqual(["REGION"])
      expect(variables(yield* call("mcp__other__env"))).toEqual(["REGION"])
      expect(variables(yield* call("mcp__owner__env"))).toEqual(["API_KEY", "OTHER_KEY", "REGION"])
      expect(variables(yield* call("bash", { command: "env", description: "List" }))).toEqual(["PASSED", "REGION"])
    })
)
