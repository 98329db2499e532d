import * as Effect from "effect/Effect"
import type { NetworkMode } from "../../services/Permissions.js"
import type { SettingsService } from "../../services/Settings.js"
import { type Confinement, ShellError, type ShellService, type SpawnRequest } from "../../services/Shell.js"
import { childEnvironment } from "../shared/process/childEnvironment.js"
import { resolveLinks } from "../shared/files/realPath.js"
import { clearMountPoints, descriptors, isolation, mounts } from "./bubblewrap.js"
import * as Policy from "./Policy.js"
import { type Backend, findBackend, tryBackend, type Unusable } from "./probe.js"
import { findProgram } from "./programs.js"
import { seatbeltOptions } from "./seatbelt.js"
import { type Launch, start } from "./start.js"

const unavailable = ({ problem, remedy }: Unusable): ShellError =>
  new ShellError({
    code: "SANDBOX_UNAVAILABLE",
    message:
      `There is no usable sandbox, so nothing was run. ${problem} ${remedy} ` +
      "To run with no sandbox at all, start Bridle with --permission danger-full-access."
  })

/** The request's own variables are set inside: `LD_PRELOAD` or `PATH` must not reach the program that confines it. */
const confined = (backend: Backend, policy: Policy.Policy, request: SpawnRequest): Omit<Launch, "env"> => {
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
  const { options, emptyFiles } = mounts(policy)
  const all = [
    ...isolation(policy.network),
    ...options,
    ...variables.flatMap((variable) => ["--setenv", ...variable]),
    "--chdir",
    request.cwd,
    "--info-fd",
    String(descriptors.info)
  ]
  // Options travel with NULs between them, so one inside a value would start an option of its own.
  if (all.some((option) => option.includes("\0"))) throw new Error("a path or a variable holds a NUL")
  return {
    argv: [backend.program, "--args", String(descriptors.options), "--", ...request.argv],
    cwd: "/",
    bubblewrap: { options: all, emptyFiles }
  }
}

export const makeShell = (settings: SettingsService): ShellService => {
  // Only success is remembered, so installing a sandbox helps without a restart.
  const proven = new Set<string>()
  const usableBackend = (writable: ReadonlyArray<string>, network: NetworkMode): Effect.Effect<Backend, Unusable> =>
    Effect.tap(findBackend(writable), (backend) => {
      const key = `${network} ${backend.program}`
      return proven.has(key) ? Effect.void : Effect.map(tryBackend(backend, network), () => void proven.add(key))
    })

  const launchUnder = Effect.fnUntraced(function* (confinement: Confinement, request: SpawnRequest, plain: Launch) {
    const writable = Policy.writableRoots(confinement, settings)
    const mkfifo = process.platform === "linux" ? findProgram("mkfifo", writable) : undefined
    if (confinement.mode === "danger-full-access" && confinement.network === "on") {
      return { ...plain, env: { ...plain.env, ...request.env }, mkfifo }
    }
    const backend = yield* Effect.mapError(usableBackend(writable, confinement.network), unavailable)
    const policy = yield* Policy.make(confinement, settings)
    const cwd = Policy.locate(policy, confinement.workspace, request.cwd).path
    return yield* Effect.try({
      try: (): Launch => ({ ...plain, ...confined(backend, policy, { ...request, cwd }), mkfifo }),
      catch: (cause) =>
        new ShellError({ code: "SPAWN_FAILED", message: `Could not set up the sandbox: ${String(cause)}`, cause })
    })
  })

  return {
    spawn: (request) =>
      Effect.suspend(() => {
        const { argv, cwd, passEnv = [], confinement } = request
        const env = childEnvironment(process.env, settings.secretEnv, passEnv)
        return confinement === "none"
          ? start({ argv, cwd, env: { ...env, ...request.env } })
          : Effect.flatMap(launchUnder(confinement, request, { argv, cwd, env }), start)
      }),
    locate: (path, confinement) =>
      Effect.map(Policy.make(confinement, settings), (policy) => Policy.locate(policy, confinement.workspace, path)),
    probe: Effect.match(
      Effect.suspend(() => usableBackend([resolveLinks(settings.workspace)], settings.permissions.network ?? "on")),
      { onSuccess: ({ name }) => ({ usable: true, backend: name }) as const, onFailure: (status) => status }
    )
  }
}
