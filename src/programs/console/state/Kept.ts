// What a person has typed or chosen. It outlasts a visit to another screen and a reload of its tab, but not a sign-out.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

/** One value. While it is `empty`, nothing is stored. */
export interface KeptSlot<A> {
  readonly key: string
  readonly schema: Schema.Schema<A>
  readonly empty: A
}

const prefix = "bridle:kept:"

const storedKeys = (): Array<string> => Object.keys(sessionStorage).filter((key) => key.startsWith(prefix))

export const forgetKept = (): void => storedKeys().forEach((key) => sessionStorage.removeItem(key))

export const decodeSlot = <A>({ schema, empty }: Omit<KeptSlot<A>, "key">, json: string | undefined): A =>
  json === undefined ? empty : Option.getOrElse(Schema.decodeOption(Schema.parseJson(schema))(json), () => empty)

export class Kept {
  /** Every value as JSON, by key, including those that are too long for the browser to store. */
  readonly #values = new Map(storedKeys().map((key) => [key.slice(prefix.length), sessionStorage.getItem(key) ?? ""]))
  readonly #listeners = new Set<() => void>()

  readonly subscribe = (changed: () => void): (() => void) => {
    this.#listeners.add(changed)
    return () => this.#listeners.delete(changed)
  }

  json(key: string): string | undefined {
    return this.#values.get(key)
  }

  /** The JSON of every value whose key begins with `start`. */
  under(start: string): Array<string> {
    return [...this.#values].filter(([key]) => key.startsWith(start)).map(([, json]) => json)
  }

  get<A>(slot: KeptSlot<A>): A {
    return decodeSlot(slot, this.json(slot.key))
  }

  update<A>(slot: KeptSlot<A>, change: (before: A) => A): void {
    const json = JSON.stringify(change(this.get(slot)))
    sessionStorage.removeItem(prefix + slot.key)
    if (json === JSON.stringify(slot.empty)) this.#values.delete(slot.key)
    else this.#store(slot.key, json)
    for (const changed of this.#listeners) changed()
  }

  clear<A>(slot: KeptSlot<A>): void {
    this.update(slot, () => slot.empty)
  }

  #store(key: string, json: string): void {
    this.#values.set(key, json)
    try {
      sessionStorage.setItem(prefix + key, json)
    } catch {
      // The browser refused to store the value, so it lasts only until a reload.
    }
  }
}
