import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { McpError, type StdioEndpoint } from "../../../services/McpConnector.js"
import type { ExitStatus, ShellProcess, ShellService } from "../../../services/Shell.js"
import { parseJson } from "../../shared/text/json.js"
import { LineSplitter } from "./lines.js"
import { answeredId, failRequest, malformed, toMessage, tooLarge } from "./messages.js"
import type { Transport } from "./sdk.js"

export interface StdioOptions {
  readonly shell: ShellService
  readonly maxBytes: number
  readonly onOutput: (text: string) => void
  readonly onLost: (error: McpError) => void
}

/** How long a server has to exit by itself once its input has ended. */
const exitGrace = "1 second"
/** How long the pipes are still read after an exit, since a grandchild may hold them open for good. */
const drainGrace = "500 millis"
/** A server whose output has ended is usually exiting, and its exit status says more. */
const muteGrace = "3 seconds"
const maxMessageStarts = 8
const sliceBytes = 4_096

/** A log line with no newline runs into the next message, so a message is also looked for later in the line. */
const splitNoise = (line: string): { readonly noise: string; readonly value?: unknown } => {
  let start = line.indexOf("{")
  for (let tries = 0; start !== -1 && tries < maxMessageStarts; tries++) {
    const value = parseJson(line.slice(start))
    if (value !== undefined) return { noise: line.slice(0, start).trim(), value }
    start = line.indexOf("{", start + 1)
  }
  return { noise: line }
}

/** Serialisers put the id either before the result or after it. */
const idAtEnds = (head: string, tail: string): string | undefined =>
  /^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,(?!\s*"method")/.exec(head)?.[1] ??
  /"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/.exec(tail)?.[1]

const messageReader = (transport: Transport, { maxBytes, onOutput, onLost }: StdioOptions): LineSplitter =>
  new LineSplitter(maxBytes, {
    line: (line) => {
      const { noise, value } = splitNoise(line)
      const [message, id] = [toMessage(value), answeredId(value)]
      if (message === undefined)
        return id === undefined ? onOutput(`${line}\n`) : failRequest(transport, id, malformed())
      if (noise !== "") onOutput(`${noise}\n`)
      transport.onmessage?.(message)
    },
    overlong: ({ head, tail }) => {
      const id = idAtEnds(head, tail)
      if (id === undefined) onLost(tooLarge(maxBytes))
      else failRequest(transport, id, tooLarge(maxBytes))
    }
  })

/** However much a server writes, the rest of the host gets its turn, and the full pipe holds the server back. */
const readFairly = (pipe: Stream.Stream<Uint8Array>, read: (slice: Uint8Array) => void): Effect.Effect<void> =>
  Stream.runForEach(pipe, (chunk) =>
    Effect.gen(function* () {
      for (let start = 0; start < chunk.length; start += sliceBytes) {
        read(chunk.subarray(start, start + sliceBytes))
        yield* Effect.promise(() => setImmediate())
      }
    })
  )

const describeExit = ({ code, signal }: ExitStatus): string =>
  signal === null ? `It exited with code ${code}.` : `It was ended by ${signal}.`

const spawn = (
  shell: ShellService,
  { command, args, env, cwd }: StdioEndpoint
): Effect.Effect<ShellProcess, McpError, Scope.Scope> =>
  Effect.mapError(shell.spawn({ argv: [command, ...args], cwd, env, confinement: "none" }), ({ message }) => {
    const hint = command.includes(" ") ? ' "command" is the program alone; its arguments go in "args".' : ""
    return new McpError({ reason: "unavailable", message: message + hint })
  })

/** Runs the server until the scope closes. Its death is known by its exit, whoever still holds its pipes. */
export const stdioTransport = (
  endpoint: StdioEndpoint,
  options: StdioOptions
): Effect.Effect<Transport, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const child = yield* spawn(options.shell, endpoint)
    const outgoing = yield* Queue.unbounded<string>()
    const transport: Transport = {
      start: async () => {},
      send: async (message) => void outgoing.unsafeOffer(`${JSON.stringify(message)}\n`),
      close: async () => transport.onclose?.()
    }

    const reader = messageReader(transport, options)
    const stdout = yield* readFairly(child.stdout, (chunk) => reader.push(chunk)).pipe(
      Effect.map(() => reader.flush()),
      Effect.forkScoped
    )
    const decoder = new TextDecoder()
    const stderr = yield* Effect.forkScoped(
      readFairly(child.stderr, (chunk) => options.onOutput(decoder.decode(chunk, { stream: true })))
    )
    yield* Effect.forkScoped(Effect.forever(Effect.flatMap(outgoing.take, child.write)))

    const exited = child.exit.pipe(
      Effect.tap(Effect.timeoutOption(Fiber.awaitAll([stdout, stderr]), drainGrace)),
      Effect.map(describeExit)
    )
    const wentMute = Effect.zipRight(stdout.await, Effect.delay(Effect.succeed("It closed its output."), muteGrace))
    yield* Effect.raceFirst(exited, wentMute).pipe(
      Effect.map((message) => options.onLost(new McpError({ reason: "lost", message }))),
      Effect.forkScoped
    )

    const askToExit = Effect.flatMap(outgoing.takeAll, Effect.forEach(child.write)).pipe(
      Effect.zipRight(child.endInput),
      Effect.zipRight(child.exit)
    )
    yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(askToExit), exitGrace))
    return transport
  })
