import type * as net from "node:net"
import * as tls from "node:tls"
import type * as Runners from "@effect/cluster/Runners"
import * as Socket from "@effect/platform/Socket"
import { SocketServer } from "@effect/platform/SocketServer"
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as RpcClient from "@effect/rpc/RpcClient"
import * as RpcSerialization from "@effect/rpc/RpcSerialization"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { ConfigError } from "../../services/ConfigError.js"
import { type Address, bind } from "../shared/network/bind.js"

export type Key = Redacted.Redacted<Uint8Array>

/** TLS with the shared key and no certificate. With this one suite, each side proves to the other that it has the key. */
const suite = { ciphers: "ECDHE-PSK-CHACHA20-POLY1305", minVersion: "TLSv1.2", maxVersion: "TLSv1.2" } as const

/** Only a node that has the key gets as far as sending a message. */
export const layerSerialization: Layer.Layer<RpcSerialization.RpcSerialization> = RpcSerialization.layerNdjsonWith({
  maxBufferSize: "unbounded"
})

const closing = <S extends net.Socket>(open: () => S): Effect.Effect<S, never, Scope.Scope> =>
  Effect.acquireRelease(Effect.sync(open), (socket) => Effect.sync(() => socket.destroy()))

/** The runner port. A connection that lacks the key ends in its handshake. */
export const listen = (
  { host, port }: Address,
  key: Key
): Effect.Effect<{ readonly address: Address; readonly server: SocketServer["Type"] }, ConfigError, Scope.Scope> =>
  Effect.gen(function* () {
    const accepted = yield* Queue.unbounded<tls.TLSSocket>()
    const options = { ...suite, noDelay: true, handshakeTimeout: 5_000, pskCallback: () => Redacted.value(key) }
    const server = tls.createServer(options, (socket) => accepted.unsafeOffer(socket.on("error", () => {})))
    server.on("tlsClientError", (_, socket) => socket.destroy())
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close()))
    const address = { host, port: yield* bind(server, { host, port }, "--runner-address") }

    const run: SocketServer["Type"]["run"] = (handler) =>
      Queue.take(accepted).pipe(
        Effect.flatMap((socket) =>
          socket.destroyed
            ? Effect.void
            : Effect.fork(Effect.ignore(Effect.flatMap(NodeSocket.fromDuplex(closing(() => socket)), handler)))
        ),
        Effect.forever
      )
    return {
      address,
      server: SocketServer.of({ address: { _tag: "TcpAddress", hostname: host, port: address.port }, run })
    }
  })

const dial = ({ host, port }: Address, key: Key): Effect.Effect<tls.TLSSocket, Socket.SocketError, Scope.Scope> => {
  const pskCallback = (): tls.PSKCallbackNegotation => ({ psk: Redacted.value(key), identity: "bridle" })
  // There is no certificate whose name could be checked.
  const options = { ...suite, host, port, pskCallback, checkServerIdentity: () => undefined }
  return Effect.flatMap(
    closing(() => tls.connect(options).setNoDelay()),
    (socket) =>
      Effect.async<tls.TLSSocket, Socket.SocketError>((resume) => {
        socket.once("secureConnect", () => resume(Effect.succeed(socket)))
        socket.on("error", (cause) => resume(Effect.fail(new Socket.SocketGenericError({ reason: "Open", cause }))))
      })
  )
}

export const clientProtocol =
  (key: Key): Runners.RpcClientProtocol["Type"] =>
  (address) =>
    Effect.flatMap(NodeSocket.fromDuplex(dial(address, key), { openTimeout: "5 seconds" }), (socket) =>
      RpcClient.makeProtocolSocket({ retrySchedule: Schedule.spaced("500 millis") }).pipe(
        Effect.provideService(Socket.Socket, socket),
        Effect.provide(layerSerialization)
      )
    )
