import * as fs from "node:fs"
import * as net from "node:net"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { onTestFinished, vi } from "vitest"
import { Registry } from "../../../src/index.js"
import { tempFolder } from "../../support/files.js"
import { standing } from "../../support/sessions.js"
import { hasSandbox, standardTools } from "../../support/tools.js"
import { makeWorld, places, secret } from "./world.js"

const withPaths = (paths: object) => [
  ...standardTools,
  standing(Effect.flatMap(Registry, (registry) => registry.sandboxPaths({ readable: [process.execPath], ...paths })))
]

/** A server of this test's own, and a command that prints its greeting. */
const greeter = (address: net.ListenOptions) =>
  Effect.async<string>((resume) => {
    const server = net.createServer((socket) => socket.on("error", () => {}).end("greeting"))
    onTestFinished(() => void server.close())
    server.listen(address, () => {
      const to = JSON.stringify(address.path ?? { host: address.host, port: server.address().port })
      resume(Effect.succeed(`${process.execPath} -e 'net.connect(${to}).pipe(process.stdout)'`))
    })
  })

describe.skipIf(!hasSandbox)("a confined session", () => {
  const cases = [...places.map((place) => ["workspace-write", place]), ["read-only", "/var/tmp"]]
  describe.each(cases)("in %s mode under %s", (sandbox, place) => {
    it.scopedLive("reads no planted credential by shell, file tool, search or link", () =>
      Effect.gen(function* () {
        const { at, open } = makeWorld(place, {
          "workspace/config/.env": secret,
          "workspace/servers.json": secret,
          "state/skills/a/SKILL.md": "a skill"
        })
        fs.symlinkSync(at("home/.ssh"), at("workspace/keys"))
        const tools = withPaths({
          hide: [at("workspace/servers.json")],
          readable: [at("state/skills"), at("workspace/keys")]
        })
        const options = { tools, hide: ["config/.env"] }
        const { bash, read, call } = yield* open({ ...options, sandbox })
        const unconfined = yield* open({ ...options, sandbox: "danger-full-access" })

        const inHome = [
          ".ssh/id_ed25519",
          ".aws/credentials",
          ".config/gh/hosts.yml",
          ".netrc",
          ".npmrc",
          ".codex/auth.json"
        ]
        const files = [
          ...inHome.map((name) => at(`home/${name}`)),
          at("state/mcp-auth.json"),
          "keys/id_ed25519",
          "keys/../.netrc",
          "config/.env",
          "servers.json"
        ]
        const everything = `cat ${files.join(" ")}`
        expect((yield* unconfined.bash(everything)).text).toBe(secret.repeat(files.length))
        expect((yield* bash(everything)).text).not.toContain(secret)
        for (const file of files) {
          expect((yield* read(file)).text, file).toContain("is hidden by the sandbox")
          expect((yield* unconfined.read(file)).text, file).toContain(secret)
        }
        for (const folder of [".", "keys", at("."), at("home/.ssh")]) {
          expect((yield* call("grep", { pattern: "planted", path: folder })).text).not.toContain(secret)
          expect((yield* call("glob", { pattern: "id_*", path: folder })).text).not.toContain("id_ed25519")
        }
        yield* bash("mv config moved; ln config/.env hard")
        expect((yield* bash("cat moved/.env hard")).text).not.toContain(secret)

        expect((yield* bash(`cat file ${at("state/skills/a/SKILL.md")}`)).text).toBe("insidea skill")
        expect((yield* read(at("state/skills/a/SKILL.md"))).text).toContain("a skill")
        expect((yield* call("grep", { pattern: "inside" })).text).toBe("file:1:inside")
      })
    )
  })

  it.scopedLive("keeps credentials hidden when the workspace is the home folder", () =>
    Effect.gen(function* () {
      const { at, open, text } = makeWorld()
      const { bash } = yield* open({}, at("home"))
      yield* bash("mv .config moved; echo key >> .ssh/authorized_keys; echo x > .netrc; echo edited > notes")
      expect((yield* bash("cat moved/gh/* .config/gh/* .ssh/*")).text).not.toContain(secret)
      expect([fs.readdirSync(at("home/.ssh")), text("home/.netrc")]).toEqual([["id_ed25519"], secret])
      expect(text("home/notes")).toBe("edited\n")
    })
  )

  it.scopedLive("learns nothing of a hidden file from an escalation that is refused", () =>
    Effect.gen(function* () {
      const { at, open } = makeWorld()
      const { call, asked } = yield* open()
      const escalation = { sandbox_permissions: "danger-full-access", justification: "To fix it." }
      const guess = (old_string: string) =>
        Effect.map(
          call("edit", { file_path: at("home/.netrc"), old_string, new_string: "x", ...escalation }),
          ({ text }) => text
        )
      expect(yield* guess("wrong")).toBe(yield* guess("planted"))
      expect(asked).toHaveLength(2)
    })
  )

  it.scopedLive("reaches no socket in the host's temp or runtime folders, but one in its workspace", () =>
    Effect.gen(function* () {
      const { at, open } = makeWorld("/var/tmp", { "temp/keep": "", "runtime/keep": "" })
      const sockets = [path.join(tempFolder(), "s"), at("temp/s"), at("runtime/s")]
      vi.stubEnv("TMPDIR", at("temp"))
      vi.stubEnv("XDG_RUNTIME_DIR", at("runtime"))
      const { bash } = yield* open({ tools: withPaths({}) })
      const unconfined = yield* open({ sandbox: "danger-full-access" })
      for (const socket of sockets) {
        const connect = yield* greeter({ path: socket })
        expect((yield* bash(connect)).isError, socket).toBe(true)
        expect((yield* unconfined.bash(connect)).text).toBe("greeting")
      }
      expect((yield* bash(yield* greeter({ path: at("workspace/s") }))).text).toBe("greeting")
    })
  )

  it.scopedLive("has the network unless it is off, whatever the mode", () =>
    Effect.gen(function* () {
      const { bash, session } = yield* makeWorld().open({ tools: withPaths({}) })
      const connect = yield* greeter({ host: "127.0.0.1", port: 0 })
      expect((yield* bash(connect)).text).toBe("greeting")
      yield* session.setPermissions({ network: "off" })
      expect((yield* bash(connect)).isError).toBe(true)
      yield* session.setPermissions({ sandbox: "danger-full-access" })
      expect((yield* bash(connect)).isError).toBe(true)
      expect((yield* bash("echo x > ../outside/file")).isError).toBe(false)
    })
  )

  describe.skipIf(process.platform !== "linux")("on Linux", () => {
    it.scopedLive("sees neither the host's processes nor what is under /run", () =>
      Effect.gen(function* () {
        const { open } = makeWorld()
        const { bash, read } = yield* open()
        const commandLine = fs.readFileSync("/proc/self/cmdline", "utf8").split("\0")[0]
        const list = "cat /proc/[0-9]*/cmdline | tr '\\0' '\\n'"
        expect(
          (yield* (yield* open({ sandbox: "danger-full-access" })).bash(`${list} | grep -Fx '${commandLine}'`)).isError
        ).toBe(false)
        expect((yield* bash(list)).text.split("\n")).not.toContain(commandLine)
        expect((yield* read("/proc/self/environ")).text).toContain("is hidden")
        expect((yield* bash("find /run ! -type d ! -name '*resolv.conf'")).text).toBe("(no output)")
        expect((yield* bash("cat /etc/resolv.conf")).text).toBe(
          fs.readFileSync("/etc/resolv.conf", "utf8").trimEnd() || "(no output)"
        )
      })
    )

    it.scopedLive("shares one private /tmp between its shell and file tools, and with no other session", () =>
      Effect.gen(function* () {
        const { at, open, text } = makeWorld("/tmp")
        const [first, second] = [yield* open(), yield* open()]
        const note = `/tmp/${crypto.randomUUID()}`
        yield* first.write(note)
        expect((yield* first.bash(`cat ${note}; ln -s ${at("outside/file")} ${note}-link`)).text).toBe("changed")
        expect((yield* first.write(`${note}-link`)).isError).toBe(true)
        expect((yield* second.bash(`cat ${note}`)).isError).toBe(true)
        expect((yield* second.read(path.join(yield* first.session.tempDir, path.basename(note)))).isError).toBe(true)
        expect([fs.existsSync(note), text("outside/file")]).toEqual([false, "untouched"])
      })
    )
  })
})
