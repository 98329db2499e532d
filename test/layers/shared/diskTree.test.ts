import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { diskTree } from "../../../src/layers/shared/files/diskTree.js"
import { put, tempFolder } from "../../support/files.js"

it.effect("a listing keeps to the known names, unless it is told to read them again", () =>
  Effect.gen(function* () {
    const root = tempFolder()
    put(root, { "in/a": "0" })
    const tree = diskTree(root, () => "write")
    const known = yield* tree.list("in")
    put(root, { "in/b": "0" })
    const namesWith = (relists) =>
      Effect.map(tree.list("in", known, relists), (entries) => entries.map(({ name }) => name).sort())
    expect([yield* namesWith(false), yield* namesWith(true)]).toEqual([["a"], ["a", "b"]])
  })
)
