import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { interpret } from "../../../src/layers/presets/expression.js"

const variables: Record<string, string> = { NAME: "ada", EMPTY: "" }
const run = (source: string) => interpret(source, { directory: "/presets/my één", variable: (name) => variables[name] })

it.effect.each<[string, unknown]>([
  ["process.platform === 'win32'", process.platform === "win32"],
  ["process.platform !== 'win32'", process.platform !== "win32"],
  ["process.env.DSH_CWD ?? process.cwd()", process.cwd()],
  ["process.getBuiltinModule('node:url').fileURLToPath(new URL('skills/', baseUrl))", "/presets/my één/skills/"],
  ["process.getBuiltinModule('node:url').fileURLToPath(new URL('../x.md', baseUrl));", "/presets/x.md"],
  ["process.env.NAME", "ada"],
  ["process.env['NAME'] // who", "ada"],
  ["process.env.UNSET", undefined],
  ["process.env.UNSET ?? ''", ""],
  ["process.env.EMPTY ?? 'x'", ""],
  ["process.env.EMPTY || 'x'", "x"],
  ["!process.env.UNSET && 1 + 2", 3],
  ["`Bearer ${process.env.NAME}!`", "Bearer ada!"],
  ["process.env.UNSET ? `a${process.env.UNSET}` : 'none'", "none"]
])("interprets %s", ([source, value]) => Effect.map(run(source), (result) => expect(result).toBe(value)))

it.effect.each([
  ["ctx.fs.cwd ?? '.'", 'does not allow "ctx.fs.cwd"'],
  ["process.exit(1)", 'does not allow "process.exit(1)"'],
  ["true ? 1 : require('fs')", `does not allow "require('fs')"`],
  ["process.getBuiltinModule('node:fs').readFileSync('x')", "does not allow"],
  ["process.env.NAME.constructor", "does not allow"],
  ["process.env", "does not allow"],
  ["process.env.NAME = 'x'", "does not allow"],
  ["(() => 1)()", "does not allow"],
  ["import('node:fs')", "does not allow"],
  ["1); (2", "not one expression"],
  ["1 +", "not one expression"],
  ["", "not one expression"],
  ["`${process.env.UNSET}/bin`", "not set"],
  ["new URL('no scheme')", "not a valid URL"],
  ["!".repeat(100_000) + "1", "This !!js"]
])("refuses %#", ([source, problem]) => Effect.map(Effect.flip(run(source)), (said) => expect(said).toContain(problem)))
