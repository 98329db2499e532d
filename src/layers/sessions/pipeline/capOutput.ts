import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { textOf } from "../../../services/Message.js"
import type { Outcome } from "../../../services/Tool.js"
import { headAndTail } from "../../shared/text/clip.js"
import { describeCause } from "../../shared/text/describeError.js"
import type { SessionRuntime } from "../SessionRuntime.js"

/** Saves to a new file directly in `tempDir`, so that it follows no link that a confined command planted there. */
const save = (tempDir: string, text: string): Effect.Effect<string, unknown> => {
  const file = path.join(tempDir, `output-${crypto.randomUUID()}.txt`)
  return Effect.as(
    Effect.tryPromise(() => fs.writeFile(file, text, { flag: "wx", mode: 0o600 })),
    file
  )
}

/** Keeps the head and tail of a result that is over the limit, and names the file that has all of it. */
export const capOutput = ({ host, handle }: SessionRuntime, outcome: Outcome): Effect.Effect<Outcome> => {
  const limit = host.settings.limits.toolResultBytes
  const text = textOf(outcome.content)
  if (text.length * 3 <= limit || Buffer.byteLength(text) <= limit) return Effect.succeed(outcome)

  return Effect.flatMap(handle.tempDir, (tempDir) => save(tempDir, text)).pipe(
    Effect.matchCause({
      onSuccess: (file) => `The whole result is saved in ${file}`,
      onFailure: (cause) => `The whole result could not be saved: ${describeCause(cause)}`
    }),
    Effect.map((where) => {
      const note = (omitted: number): string => `\n[… ${omitted} bytes left out: the limit is ${limit}. ${where} …]\n`
      const { head, tail, omittedBytes } = headAndTail(text, limit - Buffer.byteLength(note(Number.MAX_SAFE_INTEGER)))
      const images = outcome.content.filter((block) => block.type === "image")
      return { ...outcome, content: [{ type: "text", text: head + note(omittedBytes) + tail }, ...images] }
    })
  )
}
