// Drives the built CLI (`npm run build`) in a temporary home, with an empty environment.
import { spawn } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { onTestFinished } from "vitest"
import { textOfMessage } from "./chatServer.js"
import { projectRoot, put, tempFolder } from "./files.js"
import type { Body } from "./modelServer.js"

export const cliPath = path.join(projectRoot, "dist/cli/bridle.cjs")

export interface RunOptions {
  env?: Record<string, string>
  input?: string
  cwd?: string
  /** A module to run in the CLI's place. */
  program?: string
}

export const modelFlags = ({ baseUrl }: { baseUrl: string }) => [
  "--model",
  "openai-compatible/scripted",
  "--base-url",
  baseUrl
]

/** The tool results in the last request that a `chatServer` got. */
export const toolResults = ({ requests }: { requests: Array<Body> }): Array<string> =>
  requests
    .at(-1)
    .messages.filter(({ role }: Body) => role === "tool")
    .map(textOfMessage)

export const jsonLines = (text: string): Array<Body> =>
  text
    .split("\n")
    .filter((line) => line !== "")
    .map((line) => JSON.parse(line))

/** `files` are relative to the root, which holds `home/` (the user's), `home/.bridle/` and `workspace/`. */
export const makeWorld = (files: Record<string, unknown> = {}) => {
  const root = tempFolder(files)
  const home = path.join(root, "home")
  const workspace = path.join(root, "workspace")
  for (const folder of [home, workspace]) fs.mkdirSync(folder, { recursive: true })
  const env = { PATH: process.env.PATH ?? "", HOME: home, LANG: "C.UTF-8" }

  /** The process is killed when the test ends, if it still runs. */
  const start = (args: Array<string>, options: RunOptions = {}) => {
    const child = spawn(process.execPath, [options.program ?? cliPath, ...args], {
      cwd: options.cwd ?? workspace,
      env: { ...env, ...options.env }
    })
    const output = { stdout: "", stderr: "" }
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text))
    }
    child.stdin.on("error", () => {}).end(options.input)
    const done = new Promise<typeof output & { code: number | null }>((resolve) =>
      child.on("close", (code) => resolve({ code, ...output }))
    )
    onTestFinished(() => void child.kill("SIGKILL"))

    /** Waits until either stream has printed a match. Fails if the process ends first. */
    const printed = (pattern: RegExp) =>
      new Promise<RegExpExecArray>((resolve, reject) => {
        const look = () => {
          const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr)
          if (match) resolve(match)
        }
        for (const stream of [child.stdout, child.stderr]) stream.on("data", look)
        look()
        void done.then(() => reject(new Error(`Ended without printing ${pattern}:\n${output.stdout}${output.stderr}`)))
      })
    return { child, output, done, printed }
  }

  return {
    root,
    home,
    workspace,
    bridleHome: path.join(home, ".bridle"),
    env,
    start,
    bridle: (args: Array<string>, options?: RunOptions) => start(args, options).done,
    put: (more: Record<string, unknown>) => put(root, more),
    read: (name: string) => fs.readFileSync(path.join(root, name), "utf8")
  }
}
