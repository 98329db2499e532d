import * as HttpApp from "@effect/platform/HttpApp"
import { it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { expect } from "vitest"
import { Host, Preset, Sessions } from "../../../src/index.js"
import { ConsoleApp, InboxLive, SessionGatewayLive } from "../../../src/server.js"
import { ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"

const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64"
)

it.scopedLive(
  "keeps search, settings, commands and erasing to their owner, and erases only images that no one else shows",
  () =>
    Effect.gen(function* () {
      const options = {
        model: ScriptedModel.make(() => "Noted."),
        presets: [Preset.make("test", [])],
        workspace: tempFolder({}),
        home: tempFolder({})
      }
      const services = yield* Layer.build(
        Layer.provideMerge(SessionGatewayLive.layer(), Host.layer({ ...options, overrides: InboxLive.layer() }))
      )
      const authenticate = ({ headers }) =>
        Effect.succeed({ name: "user", owner: headers["authorization"].slice("Bearer ".length) })
      const handle = HttpApp.toWebHandler(yield* Effect.provide(ConsoleApp.make({ authenticate }), services))
      const as = (owner: string, path: string, body?: object) =>
        Effect.promise(async () => {
          const isBytes = body === png
          const headers = {
            host: "localhost",
            authorization: `Bearer ${owner}`,
            "content-type": isBytes ? "application/octet-stream" : "application/json"
          }
          const sent = body && { method: "POST", body: isBytes ? png : JSON.stringify(body) }
          const response = await handle(new Request(`http://localhost/api${path}`, { headers, ...sent }))
          return { status: response.status, body: await response.json().catch(() => undefined) }
        })
      const sessions = yield* Effect.provide(Sessions, services)
      const image = (yield* as("acme", "/attachments", png)).body
      const start = Effect.fnUntraced(function* (owner, images) {
        const { id } = (yield* as(owner, "/sessions", {})).body.header
        yield* as(owner, `/sessions/${id}/prompt`, { text: "The invoice", images })
        yield* (yield* sessions.revive(id)).idle
        return id
      })
      const [first, second, theirs] = [
        yield* start("acme", [image]),
        yield* start("acme", [image]),
        yield* start("other", [])
      ]

      expect((yield* as("other", "/sessions?q=invoice&state=idle")).body.sessions).toMatchObject([{ id: theirs }])
      for (const [route, body] of [
        ["settings", { title: "Mine" }],
        ["commands/submit", { text: "/help" }],
        ["erase", {}],
        ["model"]
      ]) {
        expect([route, (yield* as("other", `/sessions/${first}/${route}`, body)).status]).toEqual([route, 404])
      }
      expect(
        (yield* as("other", `/sessions/${theirs}/commands/submit`, { text: "/help", images: [image] })).status
      ).toBe(404)
      expect((yield* as("other", "/commands", { preset: "elsewhere" })).status).toBe(403)
      expect((yield* as("acme", `/sessions/${first}/settings`, { permission: "danger-full-access" })).status).toBe(403)
      expect(
        (yield* as("acme", `/sessions/${first}/settings`, { permission: "read-only", title: " Bill " })).body.title
      ).toBe("Bill")

      const afterErasing = (id) =>
        Effect.zipRight(as("acme", `/sessions/${id}/erase`, {}), as("acme", `/attachments/${image.attachmentId}`))
      expect([(yield* afterErasing(first)).status, (yield* afterErasing(second)).status]).toEqual([200, 404])
    })
)
