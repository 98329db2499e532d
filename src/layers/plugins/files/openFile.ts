import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Shell } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"
import type { ToolCall } from "../../../services/ToolCall.js"
import type { FileInfo } from "../../../services/Workspace.js"
import type { Place } from "../../shared/files/access.js"
import { explain } from "../../shared/files/explain.js"
import { notFound } from "../../shared/files/missing.js"
import { currentWorkspace } from "../../shared/files/workspace.js"

export interface OpenFile extends FileInfo {
  readonly content: Stream.Stream<Uint8Array, ToolError>
  readonly bytes: Effect.Effect<Buffer, ToolError>
  /** At least its first `length` bytes, if it has so many. */
  readonly start: (length: number) => Effect.Effect<Buffer, ToolError>
}

/** A regular file of the workspace, whose failures are worded for the model. Undefined if nothing is there. */
export const openIfThere = (place: Place): Effect.Effect<OpenFile | undefined, ToolError, Shell> =>
  Effect.gen(function* () {
    const workspace = yield* currentWorkspace
    const info = yield* Effect.mapError(workspace.stat(place), (error) => explain(place, error))
    if (info === undefined) return undefined
    if (info.kind !== "file") {
      const what = info.kind === "folder" ? "is a folder. List it with glob or ls" : "is not a regular file"
      return yield* new ToolError({ code: "NOT_A_FILE", message: `${place.name} ${what}.` })
    }
    const content = Stream.mapError(workspace.read(place), (error) => explain(place, error))
    return {
      ...info,
      content,
      bytes: Effect.map(Stream.runCollect(content), (chunks) => Buffer.concat(Chunk.toReadonlyArray(chunks))),
      start: (length) =>
        Stream.runFoldWhile(
          content,
          Buffer.alloc(0),
          (got) => got.length < length,
          (got, chunk) => Buffer.concat([got, chunk.subarray(0, length)])
        )
    }
  })

export const openFile = (place: Place): Effect.Effect<OpenFile, ToolError, Shell | ToolCall> =>
  Effect.flatMap(openIfThere(place), (file) => (file === undefined ? notFound(place) : Effect.succeed(file)))
