import * as Effect from "effect/Effect"
import * as fc from "effect/FastCheck"
import { expect, it } from "vitest"
import { helpPages } from "../../../src/programs/cli/parsing/help.js"
import { normalise } from "../../../src/programs/cli/parsing/normalise.js"
import { outlineOf, walk } from "../../../src/programs/cli/parsing/outline.js"
import { parse } from "../../../src/programs/cli/parsing/parse.js"
import { fallback, root } from "../../../src/programs/cli/root.js"
import { askingForHelp, refused, released, sinceRelease } from "./commandLines.js"

const outline = outlineOf(root, fallback)

const isGiven = (value: unknown) => value !== undefined && value !== false && !(Array.isArray(value) && !value.length)

const read = (args: Array<string>) => {
  const line = normalise(outline, args)
  if (line.kind !== "command") return line
  return Effect.runSync(
    Effect.match(parse(root, line), {
      onFailure: ({ message }) => ({ kind: "misuse", problem: message }),
      onSuccess: ({ name, input }) => [name, Object.fromEntries(Object.entries(input).filter(([, v]) => isGiven(v)))]
    })
  )
}

it.each([...released, ...sinceRelease])("bridle %j keeps its meaning", (args, command, input) => {
  expect(read(args)).toEqual([command, input])
})

it.each(refused)("bridle %j is refused", (args, problem) => {
  expect(read(args)).toEqual({ kind: "misuse", problem: expect.stringContaining(problem) })
})

it.each(askingForHelp)("bridle %j asks for help", (args, typedPath) => {
  expect(read(args)).toEqual({ kind: "help", typedPath })
})

it("any value or word reaches the handler as it was typed", () => {
  const piece = fc.constantFrom(..."- -- = , h x no run --help --json --deny é".split(" "), " ", "\n")
  const text = fc.array(piece, { maxLength: 4 }).map((pieces) => pieces.join(""))
  const value = text.filter((each) => each.trim() !== "")
  const some = (each) => fc.array(each, { minLength: 1, maxLength: 3 })
  const property = fc.property(value, some(value), some(text), (model, deny, words) => {
    const args = ["run", ...deny.map((rule) => `--deny=${rule}`), `--model=${model}`, "--json", "--", ...words]
    expect(read(args)).toEqual(["run", { model, deny, words, json: true }])
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})

it("every flag of every command parses, and sets one value", () => {
  for (const [path, node] of walk(outline)) {
    const command = "commands" in node ? node.fallback : node
    if (command === undefined) continue
    for (const { name, placeholder, choices, range } of command.flags) {
      const value = placeholder === undefined ? [] : [choices?.[0] ?? String(range?.min ?? 1)]
      const args = [...path.split(" ").slice(1), `--${name}`, ...value, ...command.arguments]
      const [chosen, input] = read(args)
      expect([args, chosen, Object.keys(input).length]).toEqual([args, command.name, command.arguments.length + 1])
    }
  }
})

it("every command's help fits 80 columns", () => {
  const lines = Object.values(helpPages(outline)).join("\n").split("\n")
  expect(lines.length).toBeGreaterThan(50)
  expect(lines.filter((line) => line.length > 80)).toEqual([])
})
