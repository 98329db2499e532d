import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as PersistentBash from "../../../../src/layers/plugins/bash/PersistentBash.js"
import { tempFolder } from "../../../support/files.js"
import { hasSandbox, openTools, uniqueSleep, until } from "../../../support/tools.js"
import { makeWorld } from "../../workspace/world.js"

const open = (workspace: string, config = {}) =>
  Effect.map(
    openTools(workspace, { sandbox: "workspace-write", tools: [PersistentBash.plugin.with(config)] }),
    (tools) => ({ ...tools, run: (command: string) => Effect.map(tools.bash(command), ({ text }) => text) })
  )

describe.skipIf(!hasSandbox)("the persistent bash", () => {
  it.scopedLive("keeps its state through faulty commands, and starts again after exit", () =>
    Effect.gen(function* () {
      const workspace = tempFolder({ "sub/keep": "" })
      const { run } = yield* open(workspace)
      yield* run("cd sub; name='wö rld'; greet() { printf \"hello $name\"; }")
      expect(yield* run("echo 'unclosed")).toMatch(/unexpected EOF.*\[exit code: 2\]/s)
      expect(yield* run("cat; cat <<END\n$name\nEND")).toBe("wö rld")
      expect(yield* run("greet; echo ' in' $(basename $PWD) >&2; false")).toBe("hello wö rld in sub\n[exit code: 1]")
      expect(yield* run("seq 100000")).toMatch(/^1\n.*whole output is saved.*\n100000$/s)
      expect(yield* run("exec > /dev/null; set -x")).toBe("(no output)")
      expect(yield* run("echo bye >&2; exit 7")).toMatch(/bye\n.*\[exit code: 7\]\n\[The shell has ended/s)
      expect(yield* run("echo $PWD $name")).toBe(workspace)
    })
  )

  it.scopedLive.skipIf(process.platform !== "linux")(
    "ends its processes on cancel, on timeout and with the session",
    () =>
      Effect.gen(function* () {
        const sleep = uniqueSleep()
        const { run, session } = yield* open(tempFolder())
        yield* Effect.fork(run(sleep.command))
        yield* until(() => sleep.running() === 1)
        yield* session.cancel()
        expect(sleep.running()).toBe(0)
        expect(yield* run(`${sleep.command} & echo started`)).toMatch(/^started\n\[The last shell had ended/)
        yield* until(() => sleep.running() === 1)
        yield* session.close()
        expect(sleep.running()).toBe(0)

        expect(yield* (yield* open(tempFolder(), { timeoutMs: 100 })).run(sleep.command)).toContain("timed out")
        expect(sleep.running()).toBe(0)
      })
  )

  it.scopedLive("runs each command under the sandbox of that moment", () =>
    Effect.gen(function* () {
      const workspace = tempFolder()
      const { run, session } = yield* open(workspace)
      yield* run("touch allowed")
      yield* session.setPermissions({ sandbox: "read-only" })
      expect(yield* run("touch refused")).toMatch(/ran in a new shell.*denied under read-only mode/s)
      expect(fs.readdirSync(workspace)).toEqual(["allowed"])
    })
  )

  it.scopedLive("and its editor stay confined beside dsh's fs-local row", () =>
    Effect.gen(function* () {
      const rows = [
        { id: "bash", name: "@deepseek-ai/dsh-tool-bash-persistent" },
        {
          id: "filesystem",
          name: "cordis:group",
          group: true,
          isolate: { fs: true },
          config: [
            { id: "fs", name: "@deepseek-ai/dsh-fs-local", config: { cwd: "/" } },
            { id: "editor", name: "@deepseek-ai/dsh-tool-str-replace-editor" }
          ]
        }
      ]
      const world = makeWorld("/var/tmp", { "presets/small/agent.cordis.yml": rows })
      const { call, bash } = yield* world.open({ presetRoots: [world.at("presets")], preset: "small" })
      const create = (folder: string) =>
        call("str_replace_editor", { command: "create", path: path.join(world.at(folder), "new"), file_text: "x" })
      expect((yield* create("outside")).text).toContain("file access denied")
      expect((yield* bash("touch ../outside/new")).text).toContain("file access denied")
      expect((yield* create("workspace")).text).toBe("Created new.")
      expect(world.exists("outside/new")).toBe(false)
    })
  )
})
