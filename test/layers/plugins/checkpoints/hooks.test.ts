import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { afterTurn, bash, group } from "../../hooks/world.js"
import { Checkpoints } from "../../../../src/index.js"

it.scopedLive.each(["PostToolUse", "Stop"])(
  "a %s hook's formatting is undone with its turn, and nothing else is",
  (event) =>
    Effect.gen(function* () {
      const { session, read, at } = yield* afterTurn("claude-code", {
        files: { "repo/a": "old\n", "repo/b": "old\n" },
        hooks: { [event]: group("echo formatted >> a; echo meanwhile >> b") },
        parts: [Checkpoints.plugin],
        script: [bash("echo new > a")]
      })
      expect(read("a")).toBe("new\nformatted\n")
      expect((yield* session.command("/undo")).kind).toBe("success")
      expect([read("a"), read("b")]).toEqual(["old\n", "old\nmeanwhile\n"])
      yield* session.command("/redo")
      expect(read("a")).toBe("new\nformatted\n")
      fs.appendFileSync(at("repo/a"), "mine\n")
      expect((yield* session.command("/undo")).text).toContain("a: it has changed since")
    })
)
