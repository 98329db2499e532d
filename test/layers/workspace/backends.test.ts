import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { vi } from "vitest"
import * as Policy from "../../../src/layers/workspace/Policy.js"
import { seatbeltOptions } from "../../../src/layers/workspace/seatbelt.js"
import { Shell } from "../../../src/index.js"
import { hasSandbox } from "../../support/tools.js"
import { makeWorld } from "./world.js"

const script = (file: string, body: string) => fs.writeFileSync(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 })

describe.skipIf(process.platform !== "linux")("bubblewrap", () => {
  it.scopedLive("missing or broken: nothing runs, and the error says what to do", () =>
    Effect.gen(function* () {
      const { at, open, exists } = makeWorld("/tmp", { "bin/keep": "" })
      const { bash, call, write, host } = yield* open()
      const { probe } = Context.get(host, Shell)
      vi.stubEnv("PATH", at("bin"))
      expect(yield* probe).toMatchObject({ usable: false, remedy: expect.stringContaining("apt install bubblewrap") })
      for (const more of [{}, { run_in_background: true }]) {
        expect((yield* bash("echo > ran", more)).text).toMatch(/no usable sandbox.*apt install bubblewrap/)
      }
      expect((yield* call("grep", { pattern: "x" })).text).toContain("no usable sandbox")

      script(at("bin/bwrap"), "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
      expect((yield* bash("echo > ran")).text).toMatch(/does not work: bwrap: setting up uid map.*user namespaces/)
      expect(exists("workspace/ran")).toBe(false)
      expect((yield* write("file")).isError).toBe(false)
    })
  )

  it.scopedLive.skipIf(!hasSandbox)("and its helpers are never taken from the workspace", () =>
    Effect.gen(function* () {
      const { at, open, exists } = makeWorld("/tmp", { "workspace/bin/keep": "" })
      for (const name of ["bwrap", "git", "mkfifo"]) script(at(`workspace/bin/${name}`), `: > ${at("outside/ran")}`)
      vi.stubEnv("PATH", `${at("workspace/bin")}:${process.env.PATH}`)
      const { bash, host } = yield* open()
      expect((yield* bash("echo confined")).text).toBe("confined")
      expect(yield* Context.get(host, Shell).probe).toEqual({ usable: true, backend: "bubblewrap" })
      expect(exists("outside/ran")).toBe(false)
    })
  )
})

it.scopedLive("a process's output waits for its reader, and a failed start names the cause", () =>
  Effect.gen(function* () {
    const { at, open, workspace } = makeWorld("/tmp")
    const { spawn } = Context.get((yield* open()).host, Shell)
    const child = yield* spawn({ argv: ["cat"], cwd: workspace, confinement: "none" })
    yield* Effect.zipRight(child.write("echoed"), child.endInput)
    expect(yield* child.exit).toEqual({ code: 0, signal: null })
    yield* child.write("dropped")
    expect(yield* Stream.mkString(Stream.decodeText(child.stdout))).toBe("echoed")

    const failure = (program: string, cwd: string) => Effect.flip(spawn({ argv: [program], cwd, confinement: "none" }))
    expect((yield* failure(at("nothing"), workspace)).message).toContain("no such program")
    expect((yield* failure("cat", at("gone"))).message).toContain("does not exist")
  })
)

// This checks the profile's text alone. Only a Mac can show what sandbox-exec makes of it.
it.live("the macOS profile puts narrower rules later, and no path in its text", () =>
  Effect.gen(function* () {
    const { at } = makeWorld()
    const workspace = at('a "quoted) name')
    const confinement = { mode: "workspace-write", network: "off", workspace, tempDir: at("temp") }
    const settings = { home: undefined, userHome: undefined, writable: [], hide: [] }
    const policy = yield* Policy.make({ ...confinement, readable: [], protect: [], hide: [] }, settings, "darwin")
    const [, profile, ...definitions] = seatbeltOptions(policy)
    const where = (rule: string, file: string) =>
      profile.indexOf(
        `(${rule} (subpath (param "${definitions.find((each) => each.endsWith(`=${file}`)).split("=")[0]}")))`
      )
    expect(profile).not.toContain("quoted")
    expect(where("allow file-read* file-write*", workspace)).toBeGreaterThan(profile.indexOf("(deny file-write*)"))
    expect(where("deny file-write*", `${workspace}/.git`)).toBeGreaterThan(
      where("allow file-read* file-write*", workspace)
    )
    expect(where("deny file-read* file-write*", at("home/.ssh"))).toBeGreaterThan(0)
    expect(profile).toMatch(/\(deny network\*\)$/)
    expect(profile).toContain('(literal "/dev/ptmx")')
    const anyCase = definitions.filter((each) => each.includes("=^")).map((each) => new RegExp(each.split("=")[1]))
    const isDenied = (name: string) => anyCase.some((rule) => rule.test(`${workspace}/${name}`))
    expect([".CLAUDE/settings.json", ".Mcp.json", ".claude-notes"].map(isDenied)).toEqual([true, true, false])
  })
)
