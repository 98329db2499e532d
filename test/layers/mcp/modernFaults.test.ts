// The faults of processes, definitions and results again, with servers that speak only revision 2026-07-28.
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Mcp from "../../../src/mcp.js"
import { era, mcpSession, stdioServer } from "../../support/mcp/sessions.js"

era.modern = true

it.scopedLive("runs these in the modern era", () =>
  Effect.gen(function* () {
    const { server } = yield* mcpSession([Mcp.server(stdioServer("serve()"))])
    expect(server.status.revision).toBe("2026-07-28")
  })
)

await import("./stdio.test.js")
await import("./definitions.test.js")
await import("./results.test.js")
