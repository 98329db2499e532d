import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type { NetworkMode } from "../../services/Permissions.js"
import type { SettingsService } from "../../services/Settings.js"
import {
  type Confinement,
  ShellError,
  type ShellProcess,
  type ShellService,
  type SpawnRequest
} from "../../services/Shell.js"
import { cachedOnSuccess } from "../shared/effect/cachedOnSuccess.js"
import { resolveLinks } from "../shared/files/realPath.js"
import { childEnvironment } from "../shared/process/childEnvironment.js"
import { warnPerson } from "../shared/process/warnPerson.js"
import { accessTo } from "./accessTo.js"
import { CacheKeeper, defaultMaxCacheBytes, removeCaches } from "./CacheKeeper.js"
import { cacheSetOf, cacheVariables, prepareCaches, writesCaches } from "./caches.js"
import { describe } from "./describe.js"
import { explain, leftBehindNote } from "./explain.js"
import { gitOutside } from "./git/askGit.js"
import { GitWatch } from "./git/GitWatch.js"
import { confined, withSessionTemp } from "./launch.js"
import { macVariables } from "./macTools.js"
import type { JoinNetwork } from "./network/sessionNetworks.js"
import { pathInSandbox } from "./personalTools.js"
import * as Policy from "./Policy.js"
import { type Backend, findBackend, tryBackend, type Unusable } from "./probe.js"
import { findProgram } from "./programs.js"
import { type Launch, start } from "./start.js"
import { zoneAt } from "./zones.js"

const unavailable = ({ problem, remedy }: Unusable): ShellError =>
  new ShellError({
    code: "SANDBOX_UNAVAILABLE",
    message:
      `There is no usable sandbox, so nothing was run. ${problem} ${remedy} ` +
      "To run with no sandbox at all, start Bridle with --permission danger-full-access."
  })

const settingUp = <A>(attempt: () => A): Effect.Effect<A, ShellError> =>
  Effect.try({
    try: attempt,
    catch: (cause) =>
      new ShellError({ code: "SPAWN_FAILED", message: `Could not set up the sandbox: ${String(cause)}`, cause })
  })

/** What keeps the person's tools working under this policy. */
const toolVariables = (policy: Policy.Policy, { env }: SpawnRequest): Record<string, string> => {
  const searched = pathInSandbox(env?.["PATH"] ?? process.env["PATH"] ?? "/usr/bin:/bin", policy.zones)
  const { folders } = policy.git
  const isGitClosed = folders.length > 0 && folders.every((folder) => zoneAt(policy.zones, folder).access !== "write")
  return {
    // Husky would fail an install, since it cannot set up hooks. With git read-only, turning it off skips no hook.
    ...(isGitClosed && { HUSKY: "0" }),
    ...env,
    ...(process.platform === "darwin" ? macVariables(policy, searched) : { PATH: searched })
  }
}

export interface LiveShell extends ShellService {
  readonly accessTo: NonNullable<ShellService["accessTo"]>
  readonly describe: NonNullable<ShellService["describe"]>
  /** Closes the sessions' networks, and removes the caches of a host that has no home. */
  readonly close: Effect.Effect<void>
}

export const makeShell = (host: SettingsService): LiveShell => {
  const cacheHome =
    host.home === undefined
      ? path.join(os.tmpdir(), `bridle-caches-${crypto.randomUUID()}`)
      : path.join(host.home, "caches")
  const settings = { ...host, cacheHome }
  const caches = new CacheKeeper(host.maxCacheBytes ?? defaultMaxCacheBytes)

  // Only success is remembered, so installing a sandbox helps without a restart.
  const proven = new Set<string>()
  const usableBackend = (writable: ReadonlyArray<string>, network: NetworkMode): Effect.Effect<Backend, Unusable> =>
    Effect.tap(findBackend(writable), (backend) => {
      const key = `${network} ${backend.program}`
      return proven.has(key) ? Effect.void : Effect.map(tryBackend(backend, network), () => void proven.add(key))
    })

  // Made outside any session, so that it keeps nothing from the first session that needs it.
  const lifetime = Effect.runSync(Scope.make())
  const loadNetworks = async (): Promise<JoinNetwork> =>
    Effect.runPromise(Scope.extend((await import("./network/sessionNetworks.js")).makeSessionNetworks, lifetime))
  const networks = cachedOnSuccess(Effect.promise(loadNetworks))
  const joinNetwork: JoinNetwork = (joining) => Effect.flatMap(networks, (join) => join(joining))

  const spawnUnconfined = Effect.fnUntraced(function* (confinement: Confinement, request: SpawnRequest, plain: Launch) {
    const policy = yield* Policy.make(confinement, settings, process.platform, request)
    const writable = Policy.writableRoots(confinement, settings)
    const backend = policy.zones.length > 1 ? yield* Effect.option(usableBackend(writable, "on")) : undefined
    const temp = backend?._tag === "Some" ? yield* settingUp(() => withSessionTemp(backend.value, policy, request)) : {}
    const env = { ...plain.env, ...(confinement.escalated && { TMPDIR: confinement.tempDir }), ...request.env }
    return yield* start({ ...plain, ...temp, env })
  })

  const spawnConfined = Effect.fnUntraced(function* (confinement: Confinement, request: SpawnRequest, plain: Launch) {
    const writable = Policy.writableRoots(confinement, settings)
    const backend = yield* Effect.mapError(usableBackend(writable, confinement.network), unavailable)
    const set = writesCaches(confinement) ? cacheSetOf(confinement, settings) : undefined
    const emptied = set === undefined ? [] : [...(yield* caches.use(set, writable))]
    if (set !== undefined) yield* settingUp(() => prepareCaches(set, confinement, request.argv))

    const { allowDomains, tempDir } = confinement
    const network = allowDomains && (yield* joinNetwork({ tempDir, allowDomains, backend, writable }))
    const policy = yield* Policy.make(confinement, settings, process.platform, request)
    const cwd = Policy.locate(policy, confinement.workspace, request.cwd).path
    const launch = yield* settingUp(() => {
      const env = {
        ...(set && cacheVariables(set, policy.zones, request.argv)),
        ...toolVariables(policy, request),
        ...network?.env
      }
      return confined(backend, policy, { ...request, cwd, env }, network?.enter)
    })
    const watch = yield* GitWatch.start(policy, gitOutside(writable))
    // Added before the process's own finalizer, so it runs once the process has gone, also after an interruption.
    yield* Effect.addFinalizer(() =>
      Effect.flatMap(watch.check(), ({ setAside }) => Effect.forEach(setAside, warnPerson))
    )
    const child = yield* start({ ...plain, ...launch })

    const withheld = Object.keys(process.env).filter(
      (name) => !(name in plain.env) && request.env?.[name] === undefined
    )
    const review: ShellProcess["review"] = (report) =>
      Effect.map(Effect.uninterruptible(watch.check()), ({ setAside, leftBehind }) => ({
        actions: [...emptied.splice(0), ...setAside],
        refusals: [
          ...leftBehindNote(leftBehind, report.escalates),
          ...explain(report, { policy, confinement, cwd: report.cwd ?? cwd, withheld }),
          ...(network?.notes(report) ?? [])
        ]
      }))
    return { ...child, review, attend: network?.attend }
  })

  const spawn: ShellService["spawn"] = (request) =>
    Effect.suspend(() => {
      const { argv, cwd, passEnv = [], confinement } = request
      const env = childEnvironment(process.env, host.secretEnv, passEnv)
      if (confinement === "none") return start({ argv, cwd, env: { ...env, ...request.env } })
      const mkfifo =
        process.platform === "linux" ? findProgram("mkfifo", Policy.writableRoots(confinement, settings)) : undefined
      const isFree = confinement.mode === "danger-full-access" && confinement.network === "on"
      return (isFree ? spawnUnconfined : spawnConfined)(confinement, request, { argv, cwd, env, mkfifo })
    })

  return {
    spawn,
    locate: (given, confinement) =>
      Effect.map(Policy.make(confinement, settings, process.platform, { path: given }), (policy) =>
        Policy.locate(policy, confinement.workspace, given)
      ),
    accessTo: (confinement) => accessTo(confinement, settings),
    describe: (confinement) => describe(spawn, confinement, host.writable),
    probe: Effect.match(
      Effect.suspend(() => usableBackend([resolveLinks(host.workspace)], host.permissions.network ?? "on")),
      { onSuccess: ({ name }) => ({ usable: true, backend: name }) as const, onFailure: (status) => status }
    ),
    close: Effect.zipRight(
      Scope.close(lifetime, Exit.void),
      host.home === undefined ? removeCaches(cacheHome, [host.workspace]) : Effect.void
    )
  }
}
