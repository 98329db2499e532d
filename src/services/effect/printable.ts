import * as Predicate from "effect/Predicate"

const printable: object = { [Symbol.toPrimitive]: () => "[object Object]" }

/**
 * A Schema's union turns the value of its tag into text, and throws if that is an object with no prototype, or with a
 * key named `toString`. This gives each such object in outside data a prototype that prints, so that the union refuses
 * it as it would any other. It changes the data in place, and no key or value.
 */
export const makePrintable = (data: unknown): unknown => {
  const found = new Set([data])
  for (const each of found) {
    if (!Predicate.isObject(each)) continue
    if (!Predicate.isFunction(each.toString)) Reflect.setPrototypeOf(each, printable)
    for (const inner of Object.values(each)) if (Predicate.isObject(inner)) found.add(inner)
  }
  return data
}
