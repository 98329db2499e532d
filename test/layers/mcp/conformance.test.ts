import { execFile } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import * as Mcp from "../../../src/mcp.js"
import { FakeQuestions } from "../../../src/testing.js"
import { projectRoot, tempFolder } from "../../support/files.js"
import { mcpHttpServer } from "../../support/mcp/httpServer.js"
import { mcpSession } from "../../support/mcp/sessions.js"

const support = path.join(projectRoot, "test/support/mcp")
const suite = path.join(projectRoot, "node_modules/@modelcontextprotocol/conformance/dist/index.js")

interface Scenario {
  url: string
  context: { client_id?: string; client_secret?: string }
}

/** A person who opens a session, calls the server's first tool, and logs in when told to, at most twice. */
const play = ({ url, context }: Scenario) =>
  Effect.gen(function* () {
    const oauth = {
      clientId: context.client_id,
      clientSecret: context.client_secret,
      // The id that the suite expects. Nothing fetches it.
      clientMetadataUrl: "https://conformance-test.local/client-metadata.json"
    }
    const questions = FakeQuestions.make(({ id }) => (id === "consent" ? "Answer" : undefined))
    const plugin = Mcp.server({ serverName: "srv", url, oauth }, { startupTimeout: "2 minutes" })
    const { server, session, services, toolNames, outcome } = yield* mcpSession([plugin], {
      overrides: questions.layer
    })
    const target = { name: "srv", endpoint: { transport: "streamable-http", url, headers: {}, oauth } } as const

    for (let logins = 0; ; logins++) {
      const [tool] = toolNames()
      const result = tool === undefined ? undefined : yield* outcome(tool, { a: 2, b: 3 })
      if (server.status.state._tag === "Connected" && !result?.isError) return
      if (logins === 2) return yield* Effect.fail("Logging in did not help.")
      yield* Context.get(services, Mcp.McpConnector).login(target, (address) =>
        Effect.asVoid(Effect.promise(() => fetch(address)))
      )
      yield* session.command("/mcp reconnect srv")
    }
  }).pipe(Effect.scoped, Effect.isSuccess, Effect.runPromise)

/** Each scenario's checks as `passed/all`, and whether the client gave up. One that is made per request counts once. */
const run = async (...selection: Array<string>) => {
  const finished = new Map<string, boolean>()
  const relay = await mcpHttpServer(async ({ message, json }) => {
    finished.set(message.scenario, await play(message))
    return json(finished.get(message.scenario) ? 200 : 500, {})
  })
  const cwd = tempFolder()
  const command = `"${process.execPath}" "${support}/conformanceRelay.cjs" ${new URL(relay.url).port}`
  const args = [
    "-r",
    `${support}/loopbackOnly.cjs`,
    suite,
    "client",
    "--command",
    command,
    "--timeout",
    "110000",
    "-o",
    cwd
  ]
  const stderr = await new Promise<string>((resolve) =>
    execFile(process.execPath, [...args, ...selection], { cwd, maxBuffer: 2 ** 26 }, (_error, _stdout, text) =>
      resolve(text)
    )
  )
  expect(new Set(stderr.match(/^listening on .*/gm))).toEqual(new Set(["listening on 127.0.0.1"]))

  const files = fs
    .readdirSync(cwd, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith("checks.json"))
  return Object.fromEntries(
    files.map((file) => {
      const scenario = path.dirname(file).replace(/-\d{4}-\d\d-\d\dT.*/, "")
      const checks: Array<{ id: string; status: string }> = JSON.parse(fs.readFileSync(path.join(cwd, file), "utf8"))
      const idsWith = (...statuses: Array<string>) =>
        new Set(checks.filter(({ status }) => statuses.includes(status)).map(({ id }) => id)).size
      const all = idsWith("SUCCESS", "WARNING", "FAILURE")
      return [scenario, `${all - idsWith("WARNING", "FAILURE")}/${all}${finished.get(scenario) ? "" : ", gave up"}`]
    })
  )
}

it("passes the core scenarios, and those of OAuth's authorization-code flow", async () => {
  const { "sse-retry": _timed, ...results } = await run("--suite", "all")
  expect(results).toEqual({
    initialize: "1/1",
    tools_call: "1/1",
    "elicitation-sep1034-client-defaults": "5/5",
    "auth/metadata-default": "10/10",
    "auth/metadata-var1": "10/10",
    "auth/metadata-var2": "10/10",
    "auth/metadata-var3": "10/10",
    "auth/basic-cimd": "10/10",
    "auth/pre-registration": "10/10",
    "auth/scope-from-www-authenticate": "11/11",
    "auth/scope-from-scopes-supported": "11/11",
    "auth/scope-omitted-when-undefined": "11/11",
    "auth/scope-step-up": "12/12",
    "auth/token-endpoint-auth-basic": "15/15",
    "auth/token-endpoint-auth-post": "15/15",
    "auth/token-endpoint-auth-none": "15/15",
    "auth/2025-03-26-oauth-metadata-backcompat": "9/9",
    "auth/2025-03-26-oauth-endpoint-fallback": "4/4",
    // In these two, giving up is what the suite asks for.
    "auth/scope-retry-limit": "10/10, gave up",
    "auth/resource-mismatch": "3/3, gave up",
    // Another grant, which Bridle does not have.
    "auth/client-credentials-basic": "8/10, gave up",
    "auth/client-credentials-jwt": "8/10, gave up"
  })
})

// The suite times this one by the wall clock, so it runs alone, and a busy machine gets more tries.
it("resumes a reply stream after the wait that the server asks for", { retry: 5 }, async () => {
  expect(await run("--scenario", "sse-retry")).toEqual({ "sse-retry": "3/3" })
})
