import { execFile } from "node:child_process"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { isInside, resolveLinks, statOf } from "../shared/files/realPath.js"
import { checkDescriptors } from "../shared/process/descriptors.js"
import { describeError } from "../shared/text/describeError.js"

/**
 * Finds a program that runs outside the sandbox. `npx` and direnv put workspace folders on the PATH, so a copy in a
 * folder that confined commands can write is passed over.
 */
export const findProgram = (name: string, writable: ReadonlyArray<string>): string | undefined => {
  const isExposed = (file: string): boolean =>
    writable.some((folder) => !isInside(folder, "/usr/bin") && isInside(folder, file))
  return (process.env["PATH"] ?? "/usr/bin:/bin")
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder) && !folder.includes("/node_modules/"))
    .map((folder) => path.join(folder, name))
    .find((file) => {
      const stats = statOf(file)
      if (stats === undefined || !stats.isFile() || (stats.mode & 0o111) === 0) return false
      return ![file, resolveLinks(path.dirname(file)), resolveLinks(file)].some(isExposed)
    })
}

/** What a short-lived helper prints. It fails with the helper's complaint. */
export const bytesOf = (
  program: string,
  args: ReadonlyArray<string>,
  env?: NodeJS.ProcessEnv
): Effect.Effect<Buffer, string> =>
  Effect.async((resume, signal) => {
    const limits = { timeout: 20_000, killSignal: "SIGKILL", maxBuffer: 512 * 1024 * 1024 } as const
    try {
      checkDescriptors(3)
    } catch (error) {
      return resume(Effect.fail(describeError(error)))
    }
    execFile(program, args, { ...limits, cwd: "/", signal, env, encoding: "buffer" }, (error, stdout, stderr) =>
      resume(error === null ? Effect.succeed(stdout) : Effect.fail(stderr.toString().trim() || error.message))
    )
  })

export const outputOf = (program: string, args: ReadonlyArray<string>): Effect.Effect<string, string> =>
  Effect.map(bytesOf(program, args), String)
