// Runs a program in a tmux server of its own, to see what is on the screen and in the scrollback.
import { execFileSync } from "node:child_process"
import * as path from "node:path"
import { expect, onTestFinished } from "vitest"
import { cliPath, type makeWorld } from "./cli.js"

export const runInTmux = (world: ReturnType<typeof makeWorld>, command: Array<string>) => {
  const tmux = (...words: Array<string>) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", path.join(world.root, "tmux"), ...words], {
      env: world.env,
      cwd: world.workspace,
      encoding: "utf8"
    })
  tmux("new-session", "-d", "-x", "80", "-y", "24", ...command)
  // The server ends with its one pane. A hang-up would let the chat write to a home that is being removed.
  const group = Number(tmux("display", "-p", "#{pane_pid}"))
  onTestFinished(() => void process.kill(-group, "SIGKILL"))

  /** With the scrollback, and with wrapped rows joined. */
  const screen = () => tmux("capture-pane", "-p", "-J", "-S", "-").replace(/ +$/gm, "").trimEnd()
  return {
    screen,
    shows: (text: string) => expect.poll(screen, { timeout: 60_000 }).toContain(text),
    type: (text: string) => tmux("send-keys", "-l", "--", text),
    press: (...keys: Array<string>) => tmux("send-keys", ...keys),
    resize: (columns: number, rows: number) => tmux("resize-window", "-x", String(columns), "-y", String(rows)),
    cursorColumn: () => Number(tmux("display", "-p", "#{cursor_x}"))
  }
}

/** Runs the built CLI. */
export const openTmux = (world: ReturnType<typeof makeWorld>, args: Array<string>) =>
  runInTmux(world, ["sh", "-c", 'echo "before the chat"; "$@"; read line', "sh", process.execPath, cliPath, ...args])
