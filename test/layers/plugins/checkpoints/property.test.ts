import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as FastCheck from "effect/FastCheck"
import * as Schema from "effect/Schema"
import { Tool } from "../../../../src/index.js"
import { put, tempFolder } from "../../../support/files.js"
import { picture, undoWorld } from "./world.js"

const name = FastCheck.constantFrom("a", "b", "sub/c", "ignored")
const kinds = ["write", "shell", "remove", "move", "person", "person", "during", "undo", "undo", "redo", "rewind"]
const step = FastCheck.tuple(FastCheck.constantFrom(...kinds), name, name)
const runs = FastCheck.sample(FastCheck.array(step, { minLength: 20, maxLength: 20 }), { seed: 19, numRuns: 15 })

it.scopedLive.each(runs.map((steps, index) => ({ index: index + 1, steps })))(
  "run $index: nothing that the person wrote is ever beyond recovery",
  ({ steps }) =>
    Effect.gen(function* () {
      const workspace = tempFolder()
      // The person saves a file while this call runs, so the edit looks like the model's.
      const slow = Tool.make("slow", {
        description: "Takes a while.",
        parameters: Schema.Struct({ file: Schema.String, text: Schema.String }),
        execute: ({ file, text }) => Effect.sync(() => void put(workspace, { [file]: text }))
      })
      const files = { ".gitignore": "ignored", a: "person a", "sub/c": "person c", ignored: "person ignored" }
      const { bash, call, run, edit, at, session } = yield* undoWorld(files, { workspace, more: [slow] })
      const read = (file: string) => (fs.existsSync(at(file)) ? fs.readFileSync(at(file), "utf8") : undefined)
      /** What the person saved between calls, and no call has touched since. */
      const theirs = new Map<string, string>()

      for (const [n, [kind, file, other]] of steps.entries()) {
        const before = picture(workspace)
        if (kind === "person") {
          edit({ [file]: `person ${n}` })
          theirs.set(file, `person ${n}`)
        } else if (kind === "undo" || kind === "redo" || kind === "rewind") {
          const line = kind === "rewind" ? `/rewind ${Math.ceil(session.turn / 2)} files` : `/${kind}`
          const { kind: outcome } = yield* session.command(line)
          for (const [path, text] of theirs) expect(read(path), `${n}: ${line}`).toBe(text)
          if (kind === "redo" || outcome === "error") continue
          const after = picture(workspace)
          yield* run("/redo")
          expect(picture(workspace), `${n}: /redo after ${line}`).toEqual(before)
          yield* run(line)
          expect(picture(workspace), `${n}: ${line} again`).toEqual(after)
        } else if (file !== "ignored" || kind === "write") {
          const target = other === "ignored" ? "b" : other
          if (kind === "write") yield* call("write", { file_path: file, content: `model ${n}` })
          if (kind === "shell")
            yield* bash(`mkdir -p sub; echo model ${n} >> ${file}; chmod ${n % 2 ? 700 : 644} ${file}`)
          if (kind === "remove") yield* bash(`rm -rf ${file.replace(/\/.*/, "")}`)
          if (kind === "move") yield* bash(`mkdir -p sub; mv ${file} ${target}`)
          if (kind === "during") yield* call("slow", { file, text: `person ${n}` })
          const after = picture(workspace)
          for (const path of theirs.keys()) if (after[path] !== before[path]) theirs.delete(path)
          if (JSON.stringify(after) === JSON.stringify(before)) continue
          // Whatever the call destroyed comes back.
          yield* run("/undo")
          expect(picture(workspace), `${n}: /undo after ${kind}`).toEqual(before)
          yield* run("/redo")
          expect(picture(workspace), `${n}: /redo after ${kind}`).toEqual(after)
        }
      }
    })
)
