// Runs the built CLI on a real pseudo-terminal.
import { stripVTControlCharacters } from "node:util"
import { spawn } from "@lydell/node-pty"
import { onTestFinished } from "vitest"
import { cliPath, type makeWorld } from "./cli.js"

export const keys = { enter: "\r", up: "\x1b[A", tab: "\t", esc: "\x1b", ctrlC: "\x03", ctrlD: "\x04" }

export const pasted = (text: string) => `\x1b[200~${text}\x1b[201~`

const patience = 60_000

export const openTerminal = (
  world: ReturnType<typeof makeWorld>,
  args: Array<string>,
  env: Record<string, string> = {}
) => {
  const options = { cols: 80, rows: 24, cwd: world.workspace, name: "xterm-256color", env: { ...world.env, ...env } }
  const child = spawn(process.execPath, [cliPath, ...args], options)
  let raw = ""
  let ended = false
  let seenUpTo = 0
  child.onData((data) => (raw += data))
  const exited = new Promise<number>((resolve) => child.onExit(({ exitCode }) => ((ended = true), resolve(exitCode))))
  onTestFinished(() => void (ended || child.kill("SIGKILL")))

  /** All that was ever drawn, the redrawn footer included. */
  const text = () => stripVTControlCharacters(raw).replaceAll("\r", "")

  /** Waits for this text to be drawn after the last that was waited for. */
  const sees = (expected: string) =>
    new Promise<void>((resolve, reject) => {
      const fail = () =>
        reject(new Error(`The terminal never showed "${expected}":\n${text().slice(seenUpTo).slice(-3000)}`))
      const timer = setTimeout(fail, patience)
      const look = () => {
        const at = text().indexOf(expected, seenUpTo)
        if (at === -1) return
        seenUpTo = at + expected.length
        clearTimeout(timer)
        watching.dispose()
        resolve()
      }
      const watching = child.onData(look)
      look()
      void exited.then(() => (clearTimeout(timer), fail()))
    })

  return {
    sees,
    text,
    exited,
    raw: () => raw,
    kill: (signal = "SIGKILL") => child.kill(signal),
    press: (typed: string) => child.write(typed),
    enter: (line: string) => child.write(line + keys.enter)
  }
}
