import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Shell } from "../../../services/Shell.js"
import { type FileInfo, Workspace } from "../../../services/Workspace.js"
import { overShell } from "../../shared/files/workspace.js"
import type { DecodedCall } from "../pipeline/Call.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { confinementOf } from "./confinement.js"

export interface Found {
  /** With every link followed. */
  readonly path: string
  /** Undefined if nothing is there, or the host has no workspace to look in. */
  readonly kind: FileInfo["kind"] | undefined
}

/** What a call's tool would find at a path with no sandbox in the way. It is for wording a question, and grants nothing. */
export const lookAt = (runtime: SessionRuntime, { entry }: DecodedCall, given: string): Effect.Effect<Found> =>
  runtime.composition.run(
    entry.site,
    Effect.gen(function* () {
      const shell = Option.map(yield* Effect.serviceOption(Shell), (service) => overShell(service))
      const workspace = Option.getOrUndefined(Option.orElse(yield* Effect.serviceOption(Workspace), () => shell))
      if (workspace === undefined) return { path: given, kind: undefined }
      const confinement = yield* confinementOf(runtime, "danger-full-access", undefined)
      const place = yield* workspace.locate(given, { ...confinement, escalated: false })
      const info = yield* Effect.orElseSucceed(workspace.stat(place), () => undefined)
      return { path: place.path, kind: info?.kind }
    })
  )
