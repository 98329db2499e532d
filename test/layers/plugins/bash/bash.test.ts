import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { afterEach, vi } from "vitest"
import * as FakeShell from "../../../../src/layers/workspace/FakeShell.js"
import * as Bash from "../../../../src/layers/plugins/bash/Bash.js"
import { put, tempFolder } from "../../../support/files.js"
import { hasSandbox, openTools, uniqueSleep, until } from "../../../support/tools.js"

afterEach(() => vi.unstubAllEnvs())

describe.each(["danger-full-access", ...(hasSandbox ? ["workspace-write"] : [])])("bash under %s", (sandbox) => {
  it.scopedLive("lets a project's tests of a prompt press cursor keys, as they do for the person", () =>
    Effect.gen(function* () {
      const keys = `const io = new (require("stream").PassThrough)()
        const prompt = require("readline").createInterface({ input: io, terminal: true })
        prompt.write("abc")
        prompt.write("", { name: "left" })
        console.log(prompt.cursor)`
      const { bash } = yield* openTools(tempFolder({ "keys.cjs": keys }), { sandbox })
      expect((yield* bash("node keys.cjs")).text).toBe("2")
    })
  )

  it.scopedLive("reports output, errors and how the command ended", () =>
    Effect.gen(function* () {
      const workspace = tempFolder({ "a b/file": "" })
      const { bash } = yield* openTools(workspace, { sandbox })
      expect(yield* bash("echo héllo")).toMatchObject({ text: "héllo", isError: false })
      expect(yield* bash("echo out > /dev/stdout; echo err > /dev/stderr; exit 3")).toMatchObject({
        text: "out\n[stderr]\nerr\n[exit code: 3]",
        isError: true,
        meta: { exitCode: 3 }
      })
      expect((yield* bash("cat")).text).toBe("(no output)")
      expect((yield* bash("pwd", { workdir: "a b", timeoutMs: null })).text).toBe(path.join(workspace, "a b"))
      expect((yield* bash("pwd", { workdir: "gone" })).text).toContain("There is no folder")
      expect((yield* bash("--version")).text).toContain("--version: command not found")
      expect((yield* bash("echo \0")).text).toContain("must not hold a NUL")
      expect((yield* bash(`: ${"x".repeat(3_000_000)}`)).text).toContain("too long")
    })
  )

  it.scopedLive("keeps secrets out of the environment", () =>
    Effect.gen(function* () {
      const home = put(tempFolder(), { ".bashrc": "export FROM_RC=leak-rc" })
      const variables = { MY_API_KEY: "leak-1", db_password: "leak-2", DSH_X: "leak-3", DATABASE: "leak-4", HOME: home }
      for (const entry of Object.entries({ ...variables, NPM_TOKEN: "passed", PLAIN: "plain" })) vi.stubEnv(...entry)
      const options = { sandbox, secretEnv: ["DATABASE"], passEnv: { shell: ["NPM_TOKEN"] } }
      const { text } = yield* (yield* openTools(home, options)).bash("env")
      expect(text).not.toContain("leak-")
      expect(text).toContain("NPM_TOKEN=passed")
      expect(text).toContain("PLAIN=plain")
    })
  )

  it.scopedLive("saves long output to a file that read and bash can open", () =>
    Effect.gen(function* () {
      const { bash, call } = yield* openTools(tempFolder(), { sandbox, home: tempFolder() })
      const { text } = yield* bash("seq 300000; echo oops >&2; exit 1")
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(64 * 1024)
      expect(text).toMatch(/^1\n2\n.*bytes left out.*\n300000\n\[stderr\]\noops\n\[exit code: 1\]$/s)
      const file = /saved in (\S+)/.exec(text)[1]
      expect((yield* bash(`seq 300000 | cmp - ${file} && echo same`)).text).toBe("same")
      expect((yield* call("read", { file_path: file, offset: 150000, limit: 1 })).text).toContain("150000\t150000")
    })
  )

  describe.skipIf(process.platform !== "linux")("ends every process", () => {
    it.scopedLive("when the command ends, times out or is cancelled", () =>
      Effect.gen(function* () {
        const { bash, session } = yield* openTools(tempFolder(), { sandbox })
        const sleep = uniqueSleep()
        expect((yield* bash(`${sleep.command} & echo left`)).text).toBe("left")
        expect(sleep.running()).toBe(0)

        const timedOut = yield* bash(`${sleep.command} | cat`, { timeoutMs: 200 })
        expect(timedOut).toMatchObject({ isError: true, text: expect.stringContaining("timed out after 200 ms") })
        expect(sleep.running()).toBe(0)

        const turn = yield* Effect.fork(bash(`trap "" TERM; ${sleep.command} & ${sleep.command}; :`))
        yield* until(() => sleep.running() === 2)
        yield* session.close()
        expect(sleep.running()).toBe(0)
        yield* Fiber.await(turn)
      })
    )

    it.scopedLive("with TERM first, so that it can clean up", () =>
      Effect.gen(function* () {
        const workspace = tempFolder()
        const { bash, session } = yield* openTools(workspace, { sandbox })
        const sleep = uniqueSleep()
        yield* Effect.fork(bash(`trap "echo > cleaned" TERM; ${sleep.command} & wait`))
        yield* until(() => sleep.running() === 1)
        yield* session.cancel()
        expect(fs.readdirSync(workspace)).toEqual(["cleaned"])
      })
    )
  })
})

it.scopedLive("keeps the two ends of output that is longer than any string can be", () =>
  Effect.gen(function* () {
    const { bash } = yield* openTools(tempFolder(), { tools: [Bash.plugin.with({ maxSavedBytes: 1_000_000 })] })
    const { text } = yield* bash("echo first; head -c 600000000 /dev/zero; echo last")
    expect(text).toMatch(/^first\n.* 5999\d+ bytes left out\. The first \d+ bytes are saved .*last$/s)
    expect(fs.statSync(/saved in (\S+);/.exec(text)[1]).size).toBeLessThan(1_200_000)
  })
)

it.scopedLive("runs nothing on a fake Shell, which records the command", () =>
  Effect.gen(function* () {
    const shell = FakeShell.make(({ command }) => (command === "ls" ? "a.txt\n" : { stdout: "…", exitCode: "never" }))
    const { bash } = yield* openTools(tempFolder(), { sandbox: "read-only", overrides: shell.layer })
    expect((yield* bash("ls")).text).toBe("a.txt")
    expect((yield* bash("serve", { timeoutMs: 1 })).text).toMatch(/^…\n\[timed out/)
    expect(shell.spawned).toMatchObject([
      { command: "ls", confinement: { mode: "read-only" } },
      { command: "serve", running: false }
    ])
  })
)
