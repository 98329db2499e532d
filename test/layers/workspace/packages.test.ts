import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { onTestFinished, vi } from "vitest"
import { withoutCredentials } from "../../../src/layers/workspace/personalTools.js"
import { Shell } from "../../../src/index.js"
import { projectRoot, put } from "../../support/files.js"
import { hasSandbox } from "../../support/tools.js"
import { makeWorld, secret } from "./world.js"

/** With a package as a tarball, and a registry that is never reached. */
const withPackage = (npmrc = "") => {
  const world = makeWorld("/var/tmp", {
    "home/.npmrc": `registry=http://127.0.0.1:9/\naudit=false\nfund=false\nupdate-notifier=false\n${npmrc}`,
    "home/.npm/theirs": "theirs",
    "outside/package/package.json": {
      name: "dep",
      version: "1.0.0",
      bin: "cli.js",
      scripts: { postinstall: "touch scripted" }
    },
    "outside/package/cli.js": "#!/usr/bin/env node\nconsole.log('dep ran')",
    "workspace/package.json": { name: "app", version: "1.0.0" },
    "workspace/sub/package.json": { name: "sub", version: "1.0.0" }
  })
  execFileSync("tar", ["czf", world.at("workspace/dep.tgz"), "-C", world.at("outside"), "package"])
  return world
}

describe.skipIf(!hasSandbox)("package managers", () => {
  it.scopedLive("npm and npx work, and leave the person's cache alone", () =>
    Effect.gen(function* () {
      const { at, open, exists } = withPackage()
      const { bash } = yield* open()
      expect((yield* bash("npx --yes --package=./dep.tgz dep && npm install ./dep.tgz")).text).toMatch(
        /dep ran[^]*added 1 package/
      )
      expect([exists("workspace/node_modules/dep/scripted"), fs.readdirSync(at("home/.npm"))]).toEqual([
        true,
        ["theirs"]
      ])
      expect((yield* bash("echo x > ~/.npm/theirs")).text).toMatch(/package caches are read-only(?!.*add_dir)/)
    })
  )

  it.scopedLive("npm keeps the person's settings, without their login", () =>
    Effect.gen(function* () {
      const { open, exists } = withPackage(`ignore-scripts=true\n//127.0.0.1:9/:_authToken=${secret}\n`)
      const { bash } = yield* open()
      const { text } = yield* bash("npm config get registry; npm install ./dep.tgz; cat ~/.npmrc")
      expect(text).toMatch(/^http:\/\/127.0.0.1:9\/[^]*added 1 package/)
      expect([text.includes(secret), exists("workspace/node_modules/dep/scripted")]).toEqual([false, false])
    })
  )

  it.scopedLive("pnpm goes on from the person's install, and theirs from its, with their store unchanged", () =>
    Effect.gen(function* () {
      const { at, open, exists, workspace } = withPackage()
      // A copy, since the project may be under /tmp, which the sandbox does not show.
      fs.cpSync(path.join(projectRoot, "node_modules/pnpm"), at("outside/pnpm"), { recursive: true })
      const pnpm = at("outside/pnpm/bin/pnpm.cjs")
      const outside = (...args: Array<string>) =>
        execFileSync(process.execPath, [pnpm, ...args], { cwd: workspace, stdio: "pipe" })
      const store = () => fs.readdirSync(at("home/.local/share/pnpm/store/v10/files"), { recursive: true }).length
      fs.copyFileSync(at("workspace/dep.tgz"), at("workspace/again.tgz"))
      outside("add", "./dep.tgz")
      const before = store()
      const { bash } = yield* open()
      expect(yield* bash(`${pnpm} add again@file:again.tgz && cd sub && ${pnpm} add ../dep.tgz`)).toMatchObject({
        isError: false
      })
      expect([exists("workspace/node_modules/again/cli.js"), exists("workspace/.pnpm-store"), store()]).toEqual([
        true,
        false,
        before
      ])
      outside("remove", "again")
    })
  )

  it.scopedLive(
    "private caches are kept for each workspace and owner, and are not for read-only, offline or escalated calls",
    () =>
      Effect.gen(function* () {
        const { at, open, text, workspace } = makeWorld("/var/tmp", { "home/.cargo/registry/mark": "theirs" })
        const mark = "~/.cargo/registry/mark"
        yield* (yield* open()).bash(`echo ours > ${mark}`)
        const { bash, read, host, session } = yield* open({ answer: { outcome: "allowed-once" } })
        expect([(yield* bash(`cat ${mark}`)).text, text("home/.cargo/registry/mark")]).toEqual(["ours", "theirs"])
        expect((yield* read(at("home/.cargo/registry/mark"))).text).toContain("ours")
        expect(
          (yield* bash(`cat ${mark}`, { sandbox_permissions: "danger-full-access", justification: "Why." })).text
        ).toBe("theirs")
        for (const options of [{ sandbox: "read-only" }, { network: "off" }]) {
          expect((yield* (yield* open(options)).bash(`cat ${mark}; echo x > ${mark}`)).text).toMatch(
            /^theirs[^]*Read-only/
          )
        }
        expect((yield* (yield* open({}, at("outside"))).bash(`cat ${mark}`)).isError).toBe(true)

        const place = { workspace, tempDir: yield* session.tempDir, readable: [], protect: [], hide: [] }
        const seenBy = (owner?: string) =>
          Effect.flatMap(
            Context.get(host, Shell).spawn({
              argv: ["sh", "-c", `cat ${mark}`],
              cwd: workspace,
              confinement: { ...place, mode: "workspace-write", network: "on", owner }
            }),
            ({ stdout }) => Stream.mkString(Stream.decodeText(stdout))
          )
        expect([yield* seenBy(), yield* seenBy("another")]).toEqual(["ours\n", ""])
      })
  )

  it.scopedLive(
    "Yarn, pip, uv, cargo and go each find a private cache where they look, and the person's stays as it was",
    () =>
      Effect.gen(function* () {
        for (const name of Object.keys(process.env).filter((name) => /^(XDG_|GO|CARGO_|PIP_|UV_|YARN_)/.test(name))) {
          vi.stubEnv(name, undefined)
        }
        const moved = {
          YARN_GLOBAL_FOLDER: ".yarn/berry",
          PIP_CACHE_DIR: ".cache/pip",
          UV_CACHE_DIR: ".cache/uv",
          UV_TOOL_DIR: ".local/share/uv/tools",
          GOCACHE: ".cache/go-build",
          GOMODCACHE: "go/pkg/mod"
        }
        // Root's Yarn 1 keeps its cache outside the home.
        vi.spyOn(process, "getuid").mockReturnValue(1000)
        onTestFinished(() => void vi.restoreAllMocks())
        const covered = [".cache/yarn", ".cargo/registry", ".cargo/git", "go/pkg/sumdb"]
        const theirs = [...Object.values(moved), ...covered].map((folder) => `home/${folder}/mark`)
        const { open, text } = makeWorld("/var/tmp", Object.fromEntries(theirs.map((mark) => [mark, "theirs"])))
        const folders = [
          ...Object.entries(moved).map(([variable, usual]) => `"\${${variable}:-$HOME/${usual}}"`),
          ...covered.map((folder) => `~/${folder}`)
        ]
        const forEach = (command: string) => `for d in ${folders.join(" ")}; do ${command}; done`

        expect((yield* (yield* open()).bash(forEach('mkdir -p "$d" && printf ours > "$d/mark"'))).text).toBe(
          "(no output)"
        )
        expect((yield* (yield* open()).bash(forEach('cat "$d/mark"'))).text).toBe("ours".repeat(theirs.length))
        const offline = yield* open({ network: "off" })
        expect((yield* offline.bash(forEach('touch "$d/mark" 2>/dev/null || cat "$d/mark"'))).text).toBe(
          "theirs".repeat(theirs.length)
        )
        expect(theirs.map(text)).toEqual(theirs.map(() => "theirs"))
      })
  )

  it.scopedLive("caches past their cap are emptied, and unused ones are removed", () =>
    Effect.gen(function* () {
      const { at, open, exists } = makeWorld("/var/tmp", { "state/caches/old/file": "" })
      fs.utimesSync(at("state/caches/old"), 0, 0)
      const { bash } = yield* open({ maxCacheBytes: 2 * 1024 ** 2 })
      const grow = (name: string) => bash(`mkdir -p $GOCACHE && head -c 1500000 /dev/urandom > $GOCACHE/${name}`)
      const makeDue = () =>
        fs
          .readdirSync(at("state/caches"))
          .forEach((set) => fs.rmSync(at(`state/caches/${set}/next-check`), { force: true }))
      yield* grow("a")
      expect([(yield* grow("b")).text, exists("state/caches/old")]).toEqual(["(no output)", false])
      makeDue()
      expect((yield* bash("test ! -e $GOCACHE/a")).text).toMatch(/^\[sandbox: Emptied .* held 3 MiB/)
    })
  )
})

it("an .npmrc loses its credentials and nothing else, however it was saved", () => {
  const lines = [
    "\ufeffregistry = https://user:SECRET@npm.example.com/path/?token=SECRET",
    "@auth0:registry=https://scoped.example.com/",
    "ignore-scripts",
    "init-author-name=Someone ; SECRET",
    "public-hoist-pattern[]=*types*",
    "https-proxy=http://user:SEC@RET@proxy:8080",
    "//npm.example.com/:_authToken=SECRET",
    "  _auth = SECRET",
    '"_password"=SECRET',
    "# //old/:_authToken=SECRET",
    'key="SECRET"',
    "SECRET"
  ]
  const file = path.join(put(makeWorld().at("outside"), { npmrc: lines.join("\r\n") }), "npmrc")
  expect(String(withoutCredentials(file)).trimEnd().split("\n")).toEqual([
    "registry=https://npm.example.com/path/",
    "@auth0:registry=https://scoped.example.com/",
    "ignore-scripts",
    "init-author-name=Someone",
    "public-hoist-pattern[]=*types*",
    "https-proxy=http://proxy:8080"
  ])
})

describe.skipIf(!hasSandbox)("the person's tools", () => {
  it.scopedLive("a program behind a link in the runtime folder is still the one that runs", () =>
    Effect.gen(function* () {
      const { at, open } = makeWorld("/var/tmp", {
        "home/fnm/v99/bin/node": "#!/bin/sh\necho v99",
        "runtime/fnm_multishells/other": secret
      })
      fs.chmodSync(at("home/fnm/v99/bin/node"), 0o755)
      fs.symlinkSync(at("home/fnm/v99"), at("runtime/fnm_multishells/1"))
      vi.stubEnv("XDG_RUNTIME_DIR", at("runtime"))
      vi.stubEnv("PATH", `${at("runtime/fnm_multishells/1/bin")}:${process.env.PATH}`)
      expect((yield* (yield* open()).bash("node -v; ls -A $XDG_RUNTIME_DIR")).text).toBe("v99")
    })
  )

  it.scopedLive("a PATH entry in the workspace shows nothing hidden by becoming a link", () =>
    Effect.gen(function* () {
      const { at, open } = makeWorld("/tmp", { "outside/file": secret })
      vi.stubEnv("PATH", `${at("workspace/bin")}:${process.env.PATH}`)
      const { bash } = yield* open()
      yield* bash("ln -s ../outside bin")
      expect((yield* bash("cat bin/file")).text).toContain("No such file")
    })
  )

  it.scopedLive("harmless variables pass, and a command that misses a withheld one is told", () =>
    Effect.gen(function* () {
      const { open } = makeWorld()
      vi.stubEnv("TOKENIZERS_PARALLELISM", "false")
      vi.stubEnv("NPM_TOKEN", secret)
      const { bash } = yield* open()
      expect((yield* bash("echo $TOKENIZERS_PARALLELISM$NPM_TOKEN")).text).toBe("false")
      expect((yield* bash("set -u; echo $NPM_TOKEN")).text).toMatch(/do not get NPM_TOKEN.*passEnv/)
    })
  )

  it.scopedLive("`hide` takes patterns, which also hold for files that come later", () =>
    Effect.gen(function* () {
      const hidden = [
        "workspace/.env",
        "workspace/a/b/.env.local",
        "workspace/a/k.pem",
        "workspace/app/[id]/x",
        "home/keys-1/x"
      ]
      const { at, open } = makeWorld("/var/tmp", {
        ...Object.fromEntries(hidden.map((name) => [name, secret])),
        "workspace/a/env.ts": "shown"
      })
      fs.symlinkSync(".env", at("workspace/link"))
      const { bash, read, write, call } = yield* open({ hide: ["**/.env*", "*.pem", "app/[id]/x", "~/keys-*"] })
      yield* bash("true")
      put(at("workspace"), { "c/.env.later": secret })
      const files = [...hidden, "workspace/link", "workspace/c/.env.later"].map(at)
      expect((yield* bash(`cat a/env.ts '${files.join("' '")}'`)).text).toMatch(new RegExp(`^shown(?![^]*${secret})`))
      for (const file of files) expect((yield* read(file)).text, file).toContain("is hidden")
      expect((yield* call("grep", { pattern: "planted" })).text).not.toContain(secret)
      expect([(yield* write("d/.env")).isError, (yield* write("d/env")).isError]).toEqual([true, false])
    })
  )
})
