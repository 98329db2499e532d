import * as fs from "node:fs"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../../services/ConfigError.js"
import { describeError } from "../text/describeError.js"

export const errorCode = (error: unknown): unknown => (Predicate.hasProperty(error, "code") ? error.code : undefined)

export const notUtf8 = "The file is not UTF-8 text. Save it as UTF-8."

export interface TextStart {
  readonly text: string
  /** The size of the whole file. */
  readonly bytes: number
}

/** Synchronous, so that a burst of new sessions has one config file open at a time, and none goes without its own. */
const readStart = (file: string, maxBytes: number): TextStart | string => {
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  const fd = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK)
  try {
    const stats = fs.fstatSync(fd)
    if (!stats.isFile()) return "This is not a regular file."
    const buffer = Buffer.alloc(Math.min(stats.size, maxBytes))
    const bytesRead = fs.readSync(fd, buffer)
    const decoder = new TextDecoder("utf-8", { fatal: true })
    return { text: decoder.decode(buffer.subarray(0, bytesRead), { stream: stats.size > maxBytes }), bytes: stats.size }
  } finally {
    fs.closeSync(fd)
  }
}

/** The whole characters in a file's first `maxBytes`, without its BOM. `undefined` if there is no such file. */
export const readTextStart = (file: string, maxBytes: number): Effect.Effect<TextStart | undefined, ConfigError> =>
  Effect.matchEffect(Effect.try({ try: () => readStart(file, maxBytes), catch: (error) => error }), {
    onSuccess: (read) => (typeof read === "string" ? new ConfigError({ file, problem: read }) : Effect.succeed(read)),
    onFailure: (error) => {
      const code = errorCode(error)
      if (code === "ENOENT" || code === "ENOTDIR") return Effect.succeed(undefined)
      const problem =
        code === "ERR_ENCODING_INVALID_ENCODED_DATA" ? notUtf8 : `The file cannot be read: ${describeError(error)}`
      return new ConfigError({ file, problem })
    }
  })

/** The text of a file that a person wrote, without its BOM. `undefined` if there is no such file. */
export const readConfigFile = (file: string, maxBytes: number): Effect.Effect<string | undefined, ConfigError> =>
  Effect.flatMap(readTextStart(file, maxBytes), (read) => {
    if (read === undefined || read.bytes <= maxBytes) return Effect.succeed(read?.text)
    const problem = `The file has ${read.bytes} bytes, and the limit is ${maxBytes} (limits.configFileBytes).`
    return new ConfigError({ file, problem })
  })
