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
