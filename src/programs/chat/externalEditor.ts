import { spawn } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs/promises"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { describeError } from "../../layers/shared/text/describeError.js"
import { ConfigError } from "../../services/ConfigError.js"
import { variable } from "../cli/setup.js"
import type { Terminal } from "./terminal/Terminal.js"

const edit = async (editor: string, text: string, signal: AbortSignal): Promise<string> => {
  const folder = await fs.mkdtemp(path.join(os.tmpdir(), "bridle-prompt-"))
  try {
    const file = path.join(folder, "prompt.md")
    await fs.writeFile(file, text)
    // Through a shell, as git does it, since the variable may hold arguments.
    const [code] = await once(spawn("sh", ["-c", `${editor} "$1"`, "sh", file], { stdio: "inherit", signal }), "exit")
    if (code !== 0) throw new Error(code === null ? "it was killed" : `it exited with ${code}`)
    return new TextDecoder().decode(await fs.readFile(file)).replace(/\r?\n$/, "")
  } finally {
    await fs.rm(folder, { recursive: true, force: true })
  }
}

/** Lets the person edit what they are typing in their own editor. It is not sent. */
export const editOutside = (terminal: Terminal): Effect.Effect<void, ConfigError> => {
  const editor = variable("VISUAL") ?? variable("EDITOR") ?? "vi"
  const edited = Effect.tryPromise({
    try: (signal) => edit(editor, terminal.editor.text, signal),
    catch: (error) => new ConfigError({ problem: `${editor}: ${describeError(error)}. The prompt is as it was.` })
  })
  return terminal.lend(Effect.map(edited, (text) => void (terminal.editor.text = text)))
}
