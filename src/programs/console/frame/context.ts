// The `ctx` and `styles` of a client half.
import type { ComponentType } from "react"

export interface Seat {
  readonly id: number
  readonly slot: string
  readonly Component: ComponentType
}

type FrameDisposer = () => void

const nothing: FrameDisposer = () => {}

const effect = (run: () => unknown): FrameDisposer => {
  const dispose = run()
  return typeof dispose === "function" ? () => void dispose() : nothing
}

export const styles = {
  insert: (css: string): FrameDisposer => {
    const element = document.head.appendChild(Object.assign(document.createElement("style"), { textContent: css }))
    return () => element.remove()
  }
}

/** `onSeats` gets all that is registered, after each change. */
const makeContext = (slotNames: ReadonlyArray<string>, onSeats: (seats: ReadonlyArray<Seat>) => void): object => {
  const seats = new Set<Seat>()
  let registered = 0
  const known = (name: string): string => {
    if (slotNames.includes(name)) return name
    throw new Error(`There is no slot "${name}". The slots are ${slotNames.join(" and ")}.`)
  }
  const slots = {
    inject: (name: string, run: () => unknown): FrameDisposer => (slotNames.includes(name) ? effect(run) : nothing),
    register: ({ name }: { readonly name: string }, Component: ComponentType): FrameDisposer => {
      const seat = { id: registered++, slot: known(name), Component }
      onSeats([...seats.add(seat)])
      return () => {
        if (seats.delete(seat)) onSeats([...seats])
      }
    }
  }
  return Object.freeze({ slots, effect, get: (name: string) => (name === "slots" ? slots : undefined) })
}

const field = (value: unknown, name: string): unknown => Reflect.get(Object(value), name)

/** A plugin is a function of `ctx`, or an object with `apply(ctx)`. */
export const applyPlugin = async (
  plugin: unknown,
  slotNames: ReadonlyArray<string>,
  onSeats: (seats: ReadonlyArray<Seat>) => void
): Promise<void> => {
  const apply = typeof plugin === "function" ? plugin : field(plugin, "apply")
  if (typeof apply !== "function") throw new Error("code.client must return a function of ctx, or { apply(ctx) }.")
  const missing = [field(plugin, "inject") ?? []].flat().filter((name) => name !== "slots")
  if (missing.length > 0) throw new Error(`A client half can inject only slots, not ${missing.join(", ")}.`)
  await apply.call(plugin, makeContext(slotNames, onSeats))
}
