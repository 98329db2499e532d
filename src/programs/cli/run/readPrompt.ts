import { fstatSync } from "node:fs"
import * as Effect from "effect/Effect"
import { describeError } from "../../../layers/shared/text/describeError.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { printNotice } from "../output.js"

/** More than any model accepts. The limit also stops the reading of an endless input. */
const maxInputBytes = 16 * 1024 * 1024

export const readInput: Effect.Effect<string, ConfigError> = Effect.tryPromise({
  try: async () => {
    const chunks: Array<Buffer> = []
    let bytes = 0
    for await (const chunk of process.stdin) {
      if ((bytes += chunk.length) > maxInputBytes) throw new Error(`it has more than ${maxInputBytes} bytes`)
      chunks.push(chunk)
    }
    const input = Buffer.concat(chunks)
    if (input.includes(0)) throw new Error("it is binary, or UTF-16. Send UTF-8 text")
    return new TextDecoder().decode(input).trimEnd()
  },
  catch: (error) => new ConfigError({ problem: `Standard input cannot be sent: ${describeError(error)}.` })
})

/** Whether standard input is a shell's `|` or `<`. A socket, which a Node program gives its child, does not count. */
const hasInputWaiting = (): boolean => {
  const stats = fstatSync(0)
  return stats.isFIFO() || (stats.isFile() && stats.size > 0)
}

const warn = (text: string): Effect.Effect<void> => printNotice({ level: "warning", text })

/**
 * If the prompt is given as arguments, standard input is read only with `--stdin`, since a script may be feeding it to
 * a loop around this command.
 */
export const readPrompt = (words: ReadonlyArray<string>, sendsInput: boolean): Effect.Effect<string, ConfigError> =>
  Effect.gen(function* () {
    const inputIsPrompt = words.join() === "-" || (words.length === 0 && (sendsInput || !process.stdin.isTTY))
    const prompt = inputIsPrompt ? yield* readInput : words.join(" ")
    if (prompt.trim() === "") {
      return yield* new ConfigError({
        problem: 'There is no prompt. Give one, as in: bridle run "fix the failing test"'
      })
    }
    if (inputIsPrompt) return prompt
    if (!sendsInput) {
      if (hasInputWaiting()) yield* warn("Standard input was not read. To send it with the prompt, add --stdin.")
      return prompt
    }
    const input = yield* readInput
    if (input !== "") return `${prompt}\n\n<stdin>\n${input}\n</stdin>`
    yield* warn("Standard input is empty, so the prompt goes alone.")
    return prompt
  })
