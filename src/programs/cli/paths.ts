import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"

/** A path as a person writes it: `~` is their home, and a relative one starts at `base`. */
export const resolvePath = (given: string, base = "."): string =>
  path.resolve(base, /^~(\/|$)/.test(given) ? path.join(os.homedir(), given.slice(1)) : given)

/** The folder's real path. `field` is the flag or key to blame. */
export const existingFolder = (given: string, field: string): Effect.Effect<string, ConfigError> =>
  Effect.try({
    try: () => fs.realpathSync.native(`${resolvePath(given)}${path.sep}`),
    catch: () => new ConfigError({ field, problem: `${given} is not a folder.` })
  })
