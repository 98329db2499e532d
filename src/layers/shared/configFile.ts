import { constants } from "node:fs"
import * as fs from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../services/ConfigError.js"
import { describeError } from "./describeError.js"

export const errorCode = (error: unknown): unknown => (Predicate.hasProperty(error, "code") ? error.code : undefined)

const readBounded = async (file: string, maxBytes: number): Promise<Uint8Array | string> => {
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  const handle = await fs.open(file, constants.O_RDONLY | constants.O_NONBLOCK)
  try {
    const stats = await handle.stat()
    if (!stats.isFile()) return "This is not a regular file."
    if (stats.size > maxBytes)
      return `The file has ${stats.size} bytes, and the limit is ${maxBytes} (limits.configFileBytes).`
    return await handle.readFile()
  } finally {
    await handle.close()
  }
}

/** The text of a file that a person wrote, without its BOM. `undefined` if there is no such file. */
export const readConfigFile = (file: string, maxBytes: number): Effect.Effect<string | undefined, ConfigError> =>
  Effect.tryPromise({ try: () => readBounded(file, maxBytes), catch: (error) => error }).pipe(
    Effect.matchEffect({
      onFailure: (error) =>
        errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR"
          ? Effect.succeed(undefined)
          : new ConfigError({ file, problem: `The file cannot be read: ${describeError(error)}` }),
      onSuccess: (read) =>
        typeof read === "string"
          ? new ConfigError({ file, problem: read })
          : Effect.try({
              try: () => new TextDecoder("utf-8", { fatal: true }).decode(read),
              catch: () => new ConfigError({ file, problem: "The file is not UTF-8 text. Save it as UTF-8." })
            })
    })
  )
