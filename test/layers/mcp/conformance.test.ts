import { execFile } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { parse } from "yaml"
import * as Mcp from "../../../src/mcp.js"
import { FakeQuestions } from "../../../src/testing.js"
import { projectRoot, tempFolder } from "../../support/files.js"
import { mcpHttpServer } from "../../support/mcp/httpServer.js"
import { mcpSession } from "../../support/mcp/sessions.js"
import { newerNode } from "../../support/node24.js"

// Only the suite runs on it. Bridle runs in this process.
const node = newerNode() ?? ""
const support = path.join(projectRoot, "test/support/mcp")
const suite = path.join(projectRoot, "node_modules/@modelcontextprotocol/conformance/dist/index.js")

interface Scenario {
  scenario: string
  url: string
  context: {
    client_id?: string
    client_secret?: string
    private_key_pem?: string
    signing_algorithm?: string
    toolCalls?: Array<{ name: string; arguments: object }>
  }
}

/** A person who opens a session, tries all that the server offers, and logs in when told to, at most twice. */
const play = ({ scenario, url, context }: Scenario) =>
  Effect.gen(function* () {
    const oauth = {
      clientId: context.client_id,
      clientSecret: context.client_secret,
      ...(scenario.includes("client-credentials") && {
        grantType: "client_credentials" as const,
        privateKey: context.private_key_pem,
        signingAlgorithm: context.signing_algorithm
      }),
      // The id that the suite expects. Nothing fetches it.
      clientMetadataUrl: "https://conformance-test.local/client-metadata.json"
    }
    const questions = FakeQuestions.make(({ id }) =>
      id === "consent" ? "Answer" : id === "confirmed" ? "Yes" : undefined
    )
    const plugin = Mcp.server({ serverName: "srv", url, oauth }, { startupTimeout: "10 minutes" })
    const { server, session, services, toolNames, outcome } = yield* mcpSession([plugin], {
      overrides: questions.layer
    })
    const target = { name: "srv", endpoint: { transport: "streamable-http", url, headers: {}, oauth } } as const

    for (let logins = 0; ; logins++) {
      const calls =
        context.toolCalls?.map((call) => [Mcp.toolNameOf("srv", call.name), call.arguments] as const) ??
        toolNames().map((name) => [name, { a: 2, b: 3 }] as const)
      const results = yield* Effect.forEach(calls, ([name, args]) => outcome(name, args), { concurrency: "unbounded" })
      if (server.status.state._tag === "Connected" && !results.some(({ code }) => code === "MCP_UNAUTHORIZED")) {
        for (const { name } of server.catalog?.prompts ?? []) yield* server.request("prompts/get", { name })
        const { resources } = server.catalog?.hasResources ? yield* server.request("resources/list", {}) : {}
        for (const { uri } of Array.isArray(resources) ? resources : [])
          yield* server.request("resources/read", { uri })
        return
      }
      if (logins === 2) return yield* Effect.fail("Logging in did not help.")
      yield* Context.get(services, Mcp.McpConnector).login(target, (address) =>
        Effect.asVoid(Effect.promise(() => fetch(address)))
      )
      yield* session.command("/mcp reconnect srv")
    }
  }).pipe(Effect.scoped, Effect.isSuccess, Effect.runPromise)

/** The suite's own verdict, and for each scenario "passed", "refused" (passed by giving up) or the checks that it missed. */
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
  const { stderr, failed } = await new Promise<{ stderr: string; failed: boolean }>((resolve) =>
    execFile(node, [...args, ...selection], { cwd, maxBuffer: 2 ** 26 }, (error, _stdout, text) =>
      resolve({ stderr: text, failed: error !== null })
    )
  )
  expect(new Set(stderr.match(/^listening on .*/gm))).toEqual(new Set(["listening on 127.0.0.1"]))

  const files = fs
    .readdirSync(cwd, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith("checks.json"))
  const outcomes = files.map((file) => {
    const scenario = path.dirname(file).replace(/-\d{4}-\d\d-\d\dT.*/, "")
    const checks: Array<{ id: string; status: string }> = JSON.parse(fs.readFileSync(path.join(cwd, file), "utf8"))
    const missed = checks.filter(({ status }) => status === "WARNING" || status === "FAILURE").map(({ id }) => id)
    if (missed.length > 0 || !checks.some(({ status }) => status === "SUCCESS")) return [scenario, missed]
    return [scenario, finished.get(scenario) ? "passed" : "refused"]
  })
  return { failed, outcomes: Object.fromEntries(outcomes) }
}

/** In these, giving up is what the suite asks for. */
const mustRefuse =
  /scope-retry-limit|resource-mismatch|issuer-mismatch|iss-(supported-missing|wrong|unexpected|normalized)/

const allPassed = (scenarios: Array<string>) =>
  Object.fromEntries(scenarios.map((name) => [name, mustRefuse.test(name) ? "refused" : "passed"]))

const requiredBy = (revision: string): Array<string> =>
  parse(fs.readFileSync(path.join(suite, `../../requirements/${revision}.yaml`), "utf8")).client

describe.skipIf(!node)("the conformance suite", () => {
  it("passes all that revision 2026-07-28 requires, and both kinds of client credentials", async () => {
    const required = requiredBy("2026-07-28")
    expect(required).toHaveLength(32)
    expect(await run("--requirements", "2026-07-28")).toMatchObject({
      failed: false,
      outcomes: allPassed([...required, "auth/client-credentials-basic", "auth/client-credentials-jwt"])
    })
  })

  it("passes all that revision 2025-11-25 requires", async () => {
    const required = requiredBy("2025-11-25").filter((name) => name !== "sse-retry")
    expect(required).toHaveLength(17)
    expect((await run("--suite", "all", "--spec-version", "2025-11-25")).outcomes).toMatchObject(allPassed(required))
  })

  it("logs in to servers of revision 2025-03-26", async () => {
    expect(await run("--suite", "backcompat")).toEqual({
      failed: false,
      outcomes: allPassed(["auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"])
    })
  })

  // The suite times this one by the wall clock, so it runs alone, and a busy machine gets more tries.
  it("resumes a reply stream after the wait that the server asks for", { retry: 5 }, async () => {
    expect(await run("--scenario", "sse-retry")).toEqual({ failed: false, outcomes: { "sse-retry": "passed" } })
  })
})
