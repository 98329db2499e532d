import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Commands, Sessions, WebTools } from "../../../src/index.js"
import { isListed, parseEndpoint, tidyList } from "../../../src/layers/shared/network/allowList.js"
import { seatbeltOptions } from "../../../src/layers/workspace/seatbelt.js"
import { FakeShell } from "../../../src/testing.js"
import { eventsOf } from "../../support/sessions.js"
import { standardTools } from "../../support/tools.js"
import { setUp } from "./allowListWorld.js"

describe("the list", () => {
  it.scopedLive(
    "gives way to an explicit `off`, comes back with `on`, and reads as `off` to whatever knows no lists",
    () =>
      Effect.gen(function* () {
        const { open } = yield* setUp()
        const shell = FakeShell.make(() => ({ stderr: "Could not resolve host", code: 6 }))
        const tools = [...standardTools, WebTools.plugin, Commands.plugin]
        const { session, fetch, bash, host, model } = yield* open(["Docs.Test"], {
          network: "off",
          tools,
          overrides: shell.layer
        })
        expect(yield* fetch("http://docs.test/")).toMatch(/cannot ask|network is off/)
        expect((yield* Effect.provide(Sessions.open({ allowDomains: ["a.test"] }), host)).permissions.network).toBe(
          "off"
        )

        yield* session.setPermissions({ network: "on" })
        expect(yield* fetch("http://docs.test/")).toContain("answers")
        expect(JSON.stringify(model.requests.at(-1))).toContain("Network: limited to docs.test.")
        expect((yield* bash("true")).text).toContain("cannot enforce an allow-list")
        expect(shell.spawned.at(-1).confinement).toMatchObject({ network: "off", allowDomains: ["docs.test"] })
        expect(eventsOf(session, "network/mode").at(-1)).toEqual({
          mode: "off",
          allowDomains: ["docs.test"],
          open: true
        })

        yield* session.command("/permission allow-domain a.test, b.test:8080")
        expect(session.permissions.allowDomains).toEqual(["docs.test", "a.test", "b.test:8080"])
        const { message } = yield* Effect.flip(session.setPermissions({ allowDomains: ["https://a.test/"] }))
        expect(message).toContain('"https://a.test/" is not HOST[:PORT]')
        yield* session.command("/permission allow-domain any")
        expect([session.permissions.network, session.permissions.allowDomains]).toEqual(["on", undefined])
      })
  )

  it("reads each spelling of a host the same, and refuses what is none", () => {
    const spelled = [" Example.COM. ", "example.com", "bücher.example:0443", "::1", "[0::1]:80", "0x7f.1", "*.A.test"]
    expect(tidyList(spelled)).toEqual([
      "example.com",
      "xn--bcher-kva.example:443",
      "[::1]",
      "[::1]:80",
      "127.0.0.1",
      "*.a.test"
    ])
    const wrong = [
      "",
      "*",
      "*a.test",
      "a.*.test",
      "*.10.0.0.1",
      "a.test/x",
      "a.test,b.test",
      "a b",
      "u@a.test",
      "a.test:0",
      "a.test:70000",
      "a.test:",
      ".a.test",
      "10.0.0.0/8"
    ]
    expect(wrong.filter(parseEndpoint)).toEqual([])
    expect(["a.test", "evila.test", "x.a.test"].map((host) => isListed(["*.a.test"], { host, port: 80 }))).toEqual([
      false,
      false,
      true
    ])
  })

  it("on macOS opens the listed ports of localhost, and nothing else", () => {
    const profile = (allowDomains?: Array<string>) =>
      seatbeltOptions({ zones: [], network: "off", allowDomains })[1].split("(deny network*)")[1]
    expect([profile(), profile(["docs.test"])]).toEqual(["", ""])
    expect(profile(["localhost:3000", "docs.test"]).match(/"[^"]+"/g)).toEqual(['"localhost:3000"', '"localhost:3000"'])
  })
})
