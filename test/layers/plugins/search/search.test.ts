import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Search from "../../../../src/layers/plugins/search/Search.js"
import { tempFolder } from "../../../support/files.js"
import { hasSandbox, openTools } from "../../../support/tools.js"

const project = () => {
  const files = {
    ".gitignore": "dist\n*.gen.ts\n",
    ".git/config": "needle",
    ".github/ci.yml": "needle",
    "dist/out.ts": "needle",
    "src/a.gen.ts": "needle",
    "src/(shop)/é: b.ts": "\ufeffneedle\r\n--flag\r\n",
    "src/a.ts": "one\nneedle two\n",
    "blob.bin": "\0needle"
  }
  const workspace = tempFolder(files)
  Object.keys(files).forEach((name, index) => fs.utimesSync(path.join(workspace, name), index, index))
  return workspace
}

describe.each(["danger-full-access", ...(hasSandbox ? ["workspace-write"] : [])])("under %s", (sandbox) => {
  it.scopedLive("glob lists the newest first, and skips what git ignores", () =>
    Effect.gen(function* () {
      const workspace = project()
      const { call } = yield* openTools(workspace, { sandbox })
      const glob = (pattern: string, more = {}) => Effect.map(call("glob", { pattern, ...more }), ({ text }) => text)
      for (const pattern of ["*.ts", "**/*.ts", "src/**", "./src/**/*.{ts,tsx}", `${workspace}/src/**`]) {
        expect(yield* glob(pattern)).toBe("src/a.ts\nsrc/(shop)/é: b.ts")
      }
      expect(yield* glob("(shop)/*", { path: "src" })).toBe("src/(shop)/é: b.ts")
      expect(yield* glob("*", { path: "dist" })).toBe("dist/out.ts")
      expect(yield* glob("config")).toContain("No files match.")
      expect(yield* glob("*", { path: "gone" })).toContain("gone does not exist")
    })
  )

  it.scopedLive("grep gives path, line and text, and takes no pattern for an option", () =>
    Effect.gen(function* () {
      const { call } = yield* openTools(project(), { sandbox })
      const grep = (pattern: string, more = {}) => Effect.map(call("grep", { pattern, ...more }), ({ text }) => text)
      expect(yield* grep("^needle$")).toBe(".github/ci.yml:1:needle\nsrc/(shop)/é: b.ts:1:needle")
      expect(yield* grep("(?i)NEEDLE", { include: "a.*{ts,js}" })).toBe("src/a.ts:2:needle two")
      expect(yield* grep("needle", { include: "!*.ts" })).toBe(".github/ci.yml:1:needle")
      expect(yield* grep("needle", { path: "src/a.ts" })).toBe("src/a.ts:2:needle two")
      expect(yield* grep("--flag")).toBe("src/(shop)/é: b.ts:2:--flag")
      expect(yield* grep("absent")).toContain("No matches.")
      expect(yield* grep("(")).toMatch(/^Error: .*unclosed group/s)
    })
  )
})

it.scopedLive("grep stops at its limit and cuts long lines", () =>
  Effect.gen(function* () {
    const workspace = tempFolder({ many: `${"x".repeat(100_000)}\n${"x\n".repeat(500_000)}` })
    const { call } = yield* openTools(workspace, { tools: [Search.plugin.with({ grepMaxMatches: 2 })] })
    expect((yield* call("grep", { pattern: "x" })).text).toMatch(/^many:1:x{500} \[.*\]\nmany:2:x\n\[Only the first 2 /)
  })
)

const searching = (workspace: string, options = {}) =>
  Effect.map(openTools(workspace, options), ({ call }) => ({
    grep: (pattern: string, more = {}) => Effect.map(call("grep", { pattern, ...more }), ({ text }) => text),
    glob: (pattern: string, more = {}) => Effect.map(call("glob", { pattern, ...more }), ({ text }) => text)
  }))

it.scopedLive("grep shows context, folds case, and lists or counts files", () =>
  Effect.gen(function* () {
    const { grep } = yield* searching(tempFolder({ "a.py": "1\r\nHit\r\n3\r\n4\r\n5\r\nhit\r\n", "b.js": "hit\n2" }))
    expect(yield* grep("hit", { "-i": true, "-C": 1, "-n": true })).toBe(
      "a.py-1-1\na.py:2:Hit\na.py-3-3\n--\na.py-5-5\na.py:6:hit\n--\nb.js:1:hit\nb.js-2-2"
    )
    expect(yield* grep("Hit", { "-A": 1 })).toBe("a.py:2:Hit\na.py-3-3")
    expect(yield* grep("Hit", { before: 1, glob: "*.py" })).toBe("a.py-1-1\na.py:2:Hit")
    expect(yield* grep("hit", { output_mode: "files_with_matches" })).toBe("a.py\nb.js")
    expect(yield* grep("hit", { output_mode: "count", ignore_case: true })).toBe("a.py:2\nb.js:1")
    expect(yield* grep("hit", { type: "js" })).toBe("b.js:1:hit")
    expect(yield* grep("hit.2", { multiline: true })).toBe("b.js:1:hit\nb.js:2:2")
    expect(yield* grep("(?i)hit", { head_limit: 1, offset: 1 })).toMatch(/^a.py:6:hit\n\[Only the first 1 /)
    expect(yield* grep("hit", { output_mode: "count", context: 2 })).toContain("are for output_mode content")
    expect(yield* grep("hit", { type: "nope" })).toMatch(/^Error: .*unrecognized file type/)
  })
)

it.scopedLive("grep shows nothing from a path that a read rule denies", () =>
  Effect.gen(function* () {
    const late = `key\n${"x\n".repeat(100_000)}\0`
    const files = { ".env": "key", "a.bin": late, "keys/a\nb": "key", "app/[...id]/k": "key", open: "key", z: "key" }
    const workspace = tempFolder(files)
    fs.symlinkSync("keys", path.join(workspace, "link"))
    const deny = ["read(.env)", "Read(keys/**)", "read(app/[...id]/**)", "grep(z)"]
    const { grep, glob } = yield* searching(workspace, { rules: { deny } })
    expect(yield* grep("key")).toBe("a.bin:1:key\nopen:1:key")
    expect(yield* grep("key", { output_mode: "files_with_matches", include: "!*.bin" })).toBe("open")
    expect(yield* grep("key", { output_mode: "count", include: "!*.bin" })).toBe("open:1")
    expect(yield* grep("key", { path: ".env" })).toContain("A rule denies reading .env")
    expect(yield* grep("key", { path: "link" })).toContain("denies")
    expect(yield* glob("keys/*")).toContain("No files match")
    expect(yield* (yield* searching(workspace)).grep("key", { include: ".env" })).toBe(".env:1:key")
  })
)

it.scopedLive("a .gitignore above the repository hides nothing, and those in it still do", () =>
  Effect.gen(function* () {
    const own = { ".gitignore": "*.log\n/src/gen\n", "src/a.ts": "x", "src/a.log": "x", "src/gen/b.ts": "x" }
    const under = (folder: string) => Object.entries(own).map(([name, text]) => [`${folder}/${name}`, text])
    const root = tempFolder({
      ".gitignore": "*\n",
      ".git/HEAD": "",
      "repo/.git/HEAD": "",
      "linked/.git": "gitdir: elsewhere",
      ...Object.fromEntries(["repo", "linked", "plain"].flatMap(under))
    })
    for (const folder of ["repo", "linked", "plain"]) {
      const { grep, glob } = yield* searching(path.join(root, folder), { userHome: root })
      expect([yield* grep("x"), yield* glob("*", { path: "src" })]).toEqual(["src/a.ts:1:x", "src/a.ts"])
    }
    expect(yield* (yield* searching(path.join(root, "repo/src"))).glob("*")).toBe("a.ts")
  })
)

it.scopedLive("brackets in a glob name a folder as well as a set", () =>
  Effect.gen(function* () {
    const names = ["app/[...slug]/a.tsx", "app/[[...all]]/b.tsx", "app/[user-id]/c.tsx", "app/s/d.tsx"]
    const { glob, grep } = yield* searching(tempFolder(Object.fromEntries(names.map((name) => [name, "x"]))))
    expect(yield* glob("app/[...slug]/*.tsx")).toBe(names[0])
    expect(yield* glob("**/[[...all]]/[ab].tsx")).toBe(names[1])
    expect(yield* glob("app/[user-id]/*.tsx")).toContain(names[2])
    expect(yield* glob("app/[r-t]/*")).toBe(names[3])
    expect(yield* grep("x", { include: "app/[...slug]/*" })).toBe(`${names[0]}:1:x`)
  })
)
