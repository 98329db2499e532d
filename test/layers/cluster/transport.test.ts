import { randomBytes } from "node:crypto"
import * as net from "node:net"
import * as tls from "node:tls"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { listen } from "../../../src/layers/cluster/transport.js"
import { parseRunnerAddress } from "../../../src/programs/cli/serve/backing.js"

it.scopedLive("lets only a connection that has the key send anything to the runner", () =>
  Effect.gen(function* () {
    const key = randomBytes(32)
    const { address, server } = yield* listen({ host: "127.0.0.1", port: 0 }, Redacted.make(key))
    const heard: Array<string> = []
    yield* Effect.forkScoped(server.run((socket) => socket.run((bytes) => void heard.push(String(bytes)))))

    const say = (text: string, socket: net.Socket) =>
      Effect.async(
        (resume) =>
          void socket
            .on("error", () => {})
            .on("close", () => resume(Effect.void))
            .resume()
            .end(text)
      )
    const withKey = (psk: Buffer) =>
      tls.connect({
        ...address,
        ciphers: "kECDHEPSK",
        maxVersion: "TLSv1.2",
        pskCallback: () => ({ psk, identity: "x" }),
        checkServerIdentity: () => undefined
      })
    yield* say('{"_tag":"Ping"}\n', net.connect(address))
    yield* say("no key", tls.connect({ ...address, rejectUnauthorized: false }))
    yield* say("another key", withKey(randomBytes(32)))
    const good = withKey(key)
    good.write("the key")
    yield* Effect.repeat(Effect.sleep(5), { until: () => heard.length > 0 })
    good.destroy()
    expect(heard).toEqual(["the key"])
  })
)

it.effect("reads a runner address, and refuses one that nobody could reach", () =>
  Effect.gen(function* () {
    expect(yield* parseRunnerAddress("node-1.internal:3090")).toEqual({ host: "node-1.internal", port: 3090 })
    expect(yield* parseRunnerAddress("[fd00::5]:0")).toEqual({ host: "fd00::5", port: 0 })
    for (const text of ["3090", "host", "host:99999", "http://host:1", "0.0.0.0:3090", "[::]:3090", "a'b:1"]) {
      expect((yield* Effect.flip(parseRunnerAddress(text))).field).toBe("--runner-address")
    }
  })
)
