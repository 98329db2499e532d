import * as vm from "node:vm"
import { expect } from "vitest"
import { type Random, report, scaled, seeded, tally } from "./run.js"

const awkward = [
  ..."(){}[]<>\"'`\\/*?!$&|;:,.#@~=+- \t\r\n\0\u00a0\u2028\ufeff\ud800é😀",
  ..."{{ }} ${ $( ** .. __proto__ constructor toString null true -1 1e999 [] {} \\u0000".split(" ")
]

const mutate = (random: Random, text: string, samples: ReadonlyArray<string>) => {
  const start = random.below(text.length + 1)
  const end = start + random.pick([0, 0, 1, random.below(12), random.below(text.length)])
  const other = random.pick(samples)
  const from = random.below(other.length)
  const piece = random.pick([
    "",
    random.pick(awkward),
    random.pick(awkward),
    other.slice(from, from + random.below(30))
  ])
  return text.slice(0, start) + piece + text.slice(end)
}

const oddValues = [null, true, 0, -1, 1.5, 1e300, "", "x", "__proto__", [], [null], {}, { toString: 1 }, [[{}]]]

/** Replaces or drops one value, so that the text stays JSON and gets past the first check. */
export const mutateJson = (random: Random, value: unknown): unknown => {
  if (typeof value !== "object" || value === null || random.below(5) === 0)
    return random.pick([...oddValues, undefined])
  const key = random.pick(Object.keys(value)) ?? 0
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: mutateJson(random, value[key]) })
}

/** One short piece over and over, or two that nest. This finds deep recursion, and work that grows faster than its input. */
const stretch = (random: Random, text: string, size: number) => {
  const at = random.below(text.length + 1)
  const [open, close] = random.pick([
    [text.slice(at, at + 1 + random.below(8)) || " ", ""],
    [random.pick(awkward), ""],
    [random.pick([" ", "\n", "a", "*a", "a/"]), ""],
    random.pick(["()", "[]", "{}", ["$(", ")"], ['{"a":', "}"], ["{a,", "}"], ["${", "}"]])
  ])
  const times = Math.floor(size / (open.length + close.length))
  const end = at + random.below(4)
  const rest = random.below(3) === 0 ? "" : text.slice(end)
  return text.slice(0, at) + open.repeat(times) + text.slice(at, end) + close.repeat(times) + rest
}

export interface Target {
  samples: ReadonlyArray<string>
  cases: number
  /** One case in 100 is stretched to this many characters. */
  longest: number
  /** Names what came of the input. It throws if that was neither a value nor a refusal. */
  parse: (text: string, random: Random) => string | Promise<string>
}

const maxCpuMs = 5_000
const maxWallMs = 60_000
const maxFaults = 4

const shown = (text: string) => JSON.stringify(text.replace(/([^]{1,8}?)\1{20,}/g, "$1$1$1…").slice(0, 400))

export const fuzz = async (name: string, { samples, cases, longest, parse }: Target) => {
  const random = seeded()
  // Only a script's time limit can stop a regular expression.
  const [script, context] = [new vm.Script("run()"), vm.createContext()]
  const outcomes: Array<string> = []
  const faults: Array<string> = []
  let slowestMs = 0
  await parse(samples[0], random)
  for (let index = 0; index < scaled(cases) && faults.length < maxFaults; index++) {
    let text = random.pick(samples)
    if (text.startsWith('{"') && random.below(2) === 0) {
      text = JSON.stringify(mutateJson(random, JSON.parse(text))) ?? ""
    } else for (let edits = random.below(4); edits > 0; edits--) text = mutate(random, text, samples)
    if (index % 100 === 99) text = stretch(random, text, longest)
    const before = process.cpuUsage()
    try {
      context.run = () => parse(text, random)
      outcomes.push(await script.runInContext(context, { timeout: maxWallMs }))
      const cpuMs = Math.round(process.cpuUsage(before).user / 1000)
      slowestMs = Math.max(slowestMs, cpuMs)
      if (cpuMs > maxCpuMs) throw new Error(`took ${cpuMs} ms of CPU`)
    } catch (error) {
      faults.push(`case ${index}: ${shown(text)}: ${String(error.stack ?? error).slice(0, 500)}`)
    }
    // Lets the test runner hear from this process.
    if (index % 100 === 99) await new Promise(setImmediate)
  }
  report(`fuzz, ${name}`, { cases: outcomes.length, ...tally(outcomes), slowestMs })
  if (faults.length > 0) throw new Error(faults.join("\n\n"))
  expect(new Set(outcomes).size, "Every input came to the same end").toBeGreaterThan(1)
}
