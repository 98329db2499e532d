import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { onTestFinished, vi } from "vitest"
import { put } from "../../support/files.js"
import { openTools } from "../../support/tools.js"

export const secret = "planted-secret"

/** Under /tmp the sandbox shows the workspace alone. Elsewhere it shows everything, and must hide by name. */
export const places = ["/tmp", "/var/tmp"]

/** A home with planted credentials, a workspace and a folder beside it, all in a new temporary folder. */
export const makeWorld = (place = "/var/tmp", files: Record<string, unknown> = {}) => {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(place, "bridle-test-")))
  onTestFinished(() => {
    vi.unstubAllEnvs()
    fs.rmSync(root, { recursive: true, force: true })
  })
  put(root, {
    "home/.ssh/id_ed25519": secret,
    "home/.aws/credentials": secret,
    "home/.config/gh/hosts.yml": secret,
    "home/.netrc": secret,
    "home/.npmrc": secret,
    "home/.codex/auth.json": secret,
    "state/mcp-auth.json": secret,
    "home/notes": "harmless",
    "outside/file": "untouched",
    "workspace/file": "inside",
    ...files
  })
  const at = (name: string) => path.join(root, name)
  const workspace = at("workspace")
  vi.stubEnv("HOME", at("home"))
  return {
    at,
    workspace,
    text: (name: string) => fs.readFileSync(at(name), "utf8"),
    exists: (name: string) => fs.existsSync(at(name)),
    git: (...args: Array<string>) =>
      execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
        cwd: workspace,
        stdio: "pipe"
      }).toString(),
    open: (options: Record<string, unknown> = {}, folder = workspace) =>
      Effect.map(openTools(folder, { sandbox: "workspace-write", home: at("state"), ...options }), (tools) => ({
        ...tools,
        write: (file_path: string, more = {}) => tools.call("write", { file_path, content: "changed", ...more }),
        read: (file_path: string) => tools.call("read", { file_path })
      }))
  }
}

/** The same, with the workspace committed to a new repository on `main`. */
export const makeRepository = (place = "/var/tmp", files: Record<string, unknown> = {}) => {
  const config =
    '[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n'
  const world = makeWorld(place, { "home/.gitconfig": config, ...files })
  const { at, git } = world
  // Under /tmp the home is out of sight.
  for (const role of ["AUTHOR", "COMMITTER"]) {
    vi.stubEnv(`GIT_${role}_NAME`, "Test")
    vi.stubEnv(`GIT_${role}_EMAIL`, "test@example.com")
  }
  const commitAll = (folder: string) => {
    for (const args of [
      ["init", "-q"],
      ["add", "."],
      ["commit", "-qm", "first"]
    ])
      git("-C", folder, ...args)
  }
  commitAll(world.workspace)
  const addSubmodule = (name: string) => {
    commitAll(put(at(`source-${name}`), { file: "inside" }))
    git("submodule", "add", "-q", at(`source-${name}`), name)
    git("commit", "-qm", name)
  }
  return { ...world, addSubmodule }
}
