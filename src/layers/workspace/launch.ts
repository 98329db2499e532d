/** Turns a policy and a request into the command line that starts the sandbox. */
import type { SpawnRequest } from "../../services/Shell.js"
import { clearMountPoints, descriptors, isolation, mounts } from "./bubblewrap.js"
import type { Policy } from "./Policy.js"
import type { Backend } from "./probe.js"
import { seatbeltOptions } from "./seatbelt.js"
import type { Launch } from "./start.js"

/** The request's own variables are set inside: `LD_PRELOAD` or `PATH` must not reach the program that confines it. */
export const confined = (
  backend: Backend,
  policy: Policy,
  request: SpawnRequest,
  enterNetwork?: Launch["argv"]
): Omit<Launch, "env"> => {
  const hasOwnTmp = policy.zones.some(({ access }) => access === "temp")
  const variables = Object.entries({ TMPDIR: hasOwnTmp ? "/tmp" : policy.tempDir, ...request.env })
  if (backend.name === "sandbox-exec") {
    const assignments = variables.map(([name, value]) => `${name}=${value}`)
    return {
      argv: [backend.program, ...seatbeltOptions(policy), "--", "/usr/bin/env", ...assignments, ...request.argv],
      cwd: request.cwd
    }
  }
  clearMountPoints(policy)
  const { options, files } = mounts(policy)
  const all = [
    ...isolation(enterNetwork === undefined ? policy.network : "on"),
    ...options,
    ...variables.flatMap((variable) => ["--setenv", ...variable]),
    "--chdir",
    request.cwd,
    "--info-fd",
    String(descriptors.info)
  ]
  // Options travel with NULs between them, so one inside a value would start an option of its own.
  if (all.some((option) => option.includes("\0"))) throw new Error("a path or a variable holds a NUL")
  const argv = [backend.program, "--args", String(descriptors.options), "--", ...request.argv] as const
  return {
    argv: enterNetwork === undefined ? argv : [...enterNetwork, ...argv],
    cwd: "/",
    bubblewrap: { options: all, files }
  }
}

/** Nothing is confined: bubblewrap only puts the session's folder in the place of `/tmp`. */
export const withSessionTemp = (
  backend: Backend,
  policy: Policy,
  { argv, cwd }: SpawnRequest
): Pick<Launch, "argv" | "cwd"> => {
  clearMountPoints(policy)
  return { argv: [backend.program, ...mounts(policy).options, "--chdir", cwd, "--", ...argv], cwd: "/" }
}
