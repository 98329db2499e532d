// What every run shares: its size, its seed, and a way to print what it measured.
import * as fs from "node:fs"
import { inject } from "vitest"

declare module "vitest" {
  interface ProvidedContext {
    scale: number
    seed: number
  }
}

export const scaled = (fullSize: number) => Math.max(1, Math.round(fullSize * inject("scale")))

/** The same numbers for the same `--seed`. */
export const seeded = () => {
  let state = Math.imul(inject("seed"), 0x9e3779b1)
  const below = (bound: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return Math.floor((state / 2 ** 32) * bound)
  }
  return { below, pick: <A>(items: ReadonlyArray<A>) => items[below(items.length)] }
}
export type Random = ReturnType<typeof seeded>

/** Written at once, so that it is not lost if the process is killed. */
export const report = (name: string, figures: object) => fs.writeSync(1, `${name}: ${JSON.stringify(figures)}\n`)

export const tally = (items: ReadonlyArray<unknown>) => {
  const counts: Record<string, number> = {}
  for (const item of items) counts[String(item)] = (counts[String(item)] ?? 0) + 1
  return counts
}
