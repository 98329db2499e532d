import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { decodeInput } from "../../../src/programs/cli/parsing/decode.js"
import { helpFor } from "../../../src/programs/cli/parsing/help.js"
import { scan } from "../../../src/programs/cli/parsing/scan.js"
import { root } from "../../../src/programs/cli/root.js"

const parse = async (...args: Array<string>) => {
  const scanned = scan(root, args)
  return scanned.kind === "run" ? Effect.runPromise(decodeInput(scanned)) : scanned
}

it.each([
  [["--json", "no"], { json: true, words: ["no"] }],
  [["fix", "--deny=a", "it", "--deny", "b=c"], { deny: ["a", "b=c"], words: ["fix", "it"] }],
  [["--deny=--json", "x"], { deny: ["--json"], json: false }],
  [["- a list item", "--max-steps", "7"], { maxSteps: 7, words: ["- a list item"] }],
  [["--", "--help"], { words: ["--help"] }],
  [["--deny", "--json"], { problem: expect.stringContaining("--deny needs a value") }],
  [["--deny", ""], { problem: expect.stringContaining("--deny needs a value") }],
  [["—json"], { problem: expect.stringContaining('Did you mean "--json"?') }],
  [["-p", "hi"], { problem: expect.stringContaining("Unknown flag -p.") }],
  [["--json=false"], { problem: expect.stringContaining("takes no value") }],
  [["--model", "a", "--model", "b"], { problem: expect.stringContaining("given twice") }]
])("bridle run %j", async (args, expected) => {
  expect(await parse("run", ...args)).toMatchObject(expected)
})

it("names a missing or mistyped command or argument", async () => {
  expect((await parse("sesions")).problem).toContain('Did you mean "sessions"?')
  expect((await parse("sessions")).problem).toContain("needs a command")
  expect((await parse("sessions", "show")).problem).toContain("ID is missing")
  expect((await parse("sessions", "show", "a", "b")).problem).toContain('Unexpected argument "b"')
})

it("every command's help fits 80 columns", () => {
  const pages = (path: string, target) => [
    helpFor(path, target),
    ...(target.commands ?? []).flatMap((each) => pages(`${path} ${each.name}`, each))
  ]
  const lines = pages("bridle", root).join("\n").split("\n")
  expect(lines.length).toBeGreaterThan(50)
  expect(lines.filter((line) => line.length > 80)).toEqual([])
})
