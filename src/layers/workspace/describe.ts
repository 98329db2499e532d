import * as Effect from "effect/Effect"
import type { Confinement, ShellService } from "../../services/Shell.js"
import { runToEnd } from "../shared/process/commands.js"
import { oneLine } from "../shared/text/clip.js"
import { writesCaches } from "./caches.js"
import { repositoryAround } from "./git/repository.js"

const gitStates = {
  read: "Git can only be read: status, diff and log work, and add and commit do not.",
  ask: "Run git as usual. The person is asked before a line that writes to git, so put such commands in one line.",
  write: "Git can be written, but for its config and hooks."
} as const

const describeWritable = (confinement: Confinement, opened: ReadonlyArray<string>, hasGit: boolean): Array<string> => {
  const { mode, git = "read", addDirs = [] } = confinement
  if (mode === "danger-full-access") return []
  const temp = process.platform === "linux" ? "/tmp, which is this session's own" : "$TMPDIR"
  if (mode === "read-only") return [`Writable: only ${temp}.`]
  return [
    `Writable: ${["the workspace", ...opened, ...addDirs].join(", ")} and ${temp}. Git's hooks and agents' settings, such as .claude, are read-only.`,
    ...(writesCaches(confinement) ? ["Package managers work, on private caches. Keys and logins are hidden."] : []),
    ...(hasGit ? [gitStates[opened.includes(".git") ? "write" : git]] : [])
  ]
}

const mostLines = 30

/** A repository's config can make `git status` run a program, so it runs read-only and with no network, whatever the session's mode. */
const gitStatus = (spawn: ShellService["spawn"], confinement: Confinement): Effect.Effect<Array<string>> =>
  Effect.gen(function* () {
    const child = yield* spawn({
      argv: [
        "git",
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "color.status=never",
        "status",
        "--short",
        "--branch"
      ],
      cwd: confinement.workspace,
      confinement: { ...confinement, mode: "read-only", network: "off", allowDomains: undefined }
    })
    let text = ""
    const stdout = (more: string): void => void (text += text.length < 1_000_000 ? more : "")
    const exit = yield* runToEnd(child, { stdout, stderr: () => {} }, Effect.sleep("5 seconds"))
    if (exit.code !== 0) return []
    const [branch = "", ...changes] = text.trimEnd().split("\n")
    return [
      `Git branch when the session started: ${oneLine(branch.replace(/^## /, ""), 200)}`,
      changes.length === 0 ? "Git status then: clean" : "Git status then:",
      ...changes.slice(0, mostLines).map((line) => line.slice(0, 200)),
      ...(changes.length > mostLines ? [`… and ${changes.length - mostLines} more`] : [])
    ]
  }).pipe(
    Effect.scoped,
    Effect.orElseSucceed(() => [])
  )

/** `opened` is the profile's `writable`. */
export const describe = (
  spawn: ShellService["spawn"],
  confinement: Confinement,
  opened: ReadonlyArray<string>
): Effect.Effect<string> =>
  Effect.suspend(() => {
    const hasGit = repositoryAround(confinement.workspace) !== undefined
    return Effect.map(hasGit ? gitStatus(spawn, confinement) : Effect.succeed([]), (status) =>
      [...describeWritable(confinement, opened, hasGit), ...status].join("\n")
    )
  })
