import * as Either from "effect/Either"
import { DynamicError, type Package, type RunMode } from "../../../services/DynamicPlugin.js"
import type { Rejections } from "./Rejections.js"
import type { Version } from "./Run.js"

/** One plugin's packages, which of them are `current` and `next`, and what the person has approved. */
export class Versions {
  current: string | undefined
  next: string | undefined
  readonly #all: [Version, ...Array<Version>]
  readonly #started = new Set<string>()
  readonly #approved = new Set<string>()
  /** The services that versions to come may inject unasked. */
  #future: ReadonlyArray<string> | undefined

  constructor(
    private readonly pluginId: string,
    first: Version,
    private readonly rejections: Rejections
  ) {
    this.#all = [first]
  }

  get packages(): ReadonlyArray<Package> {
    return this.#all.map((version) => ({
      ...version,
      approved: this.isApproved(version),
      ...(this.rejections.has(version.packageId) && { rejected: true }),
      ...(this.#started.has(version.packageId) && { hasRun: true })
    }))
  }

  get name(): string {
    return (this.#all.find(({ packageId }) => packageId === this.current) ?? this.#all.at(-1) ?? this.#all[0]).name
  }

  add(version: Version): void {
    this.#all.push(version)
  }

  isApproved({ packageId, inject }: Version): boolean {
    if (this.rejections.has(packageId)) return false
    const future = this.#future
    return this.#approved.has(packageId) || (future !== undefined && inject.every((name) => future.includes(name)))
  }

  approve({ packageId, inject }: Version, futureVersions: boolean): void {
    this.rejections.forget(packageId)
    this.#approved.add(packageId)
    if (futureVersions) this.#future = [...(this.#future ?? []), ...inject]
  }

  started(packageId: string): void {
    this.#started.add(packageId)
    this.current = packageId
    this.next = undefined
  }

  /** `run` starts, restarts or rolls back. `update` changes to any other package. */
  choose(
    packageId: string,
    asked: RunMode | undefined
  ): Either.Either<{ version: Version; mode: RunMode }, DynamicError> {
    const ids = this.#all.map((version) => version.packageId)
    const version = this.#all[ids.indexOf(packageId)]
    if (version === undefined) {
      const message = `Plugin ${this.pluginId} has no package "${packageId}". It has: ${ids.join(", ")}.`
      return Either.left(new DynamicError({ code: "package-missing", message }))
    }
    const { current } = this
    const isUpdate = current !== undefined && current !== packageId
    const isRollback = isUpdate && (this.#started.has(packageId) || ids.indexOf(packageId) < ids.indexOf(current))
    const fitting = isUpdate && !isRollback ? "update" : "run"
    if (asked === undefined || asked === fitting || isRollback) return Either.right({ version, mode: asked ?? fitting })
    const why = current === undefined ? "has no current package yet" : `has ${current} as its current package`
    const message = `Plugin ${this.pluginId} ${why}. Use mode "${fitting}" for ${packageId}.`
    return Either.left(new DynamicError({ code: "invalid-mode", message }))
  }
}
