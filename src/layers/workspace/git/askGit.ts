import * as Effect from "effect/Effect"
import { findProgram, bytesOf } from "../programs.js"

/** What git prints, or undefined if it fails or is missing. */
export type AskGit = (folder: string, ...args: Array<string>) => Effect.Effect<Buffer | undefined>

const inert = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false"]

/**
 * For questions that are asked outside the sandbox, of a repository that a command may have set up. Git may start no
 * monitor, and fetch no missing object, since either runs what the repository's config names.
 */
export const gitOutside = (writable: ReadonlyArray<string>): AskGit => {
  const git = findProgram("git", writable)
  const env = { ...process.env, GIT_ALLOW_PROTOCOL: "none" }
  return (folder, ...args) =>
    git === undefined
      ? Effect.succeed(undefined)
      : Effect.orElseSucceed(bytesOf(git, ["-C", folder, ...inert, ...args], env), () => undefined)
}

export const fields = (output: Buffer | undefined, separator = "\0"): Array<string> =>
  (output?.toString() ?? "").split(separator).filter((entry) => entry !== "")
