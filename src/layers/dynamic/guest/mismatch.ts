import type { JsonSchema } from "../facade/jsonSchema.js"

/** The first way in which a JSON value misses a schema. The guest checks results with it, and the host arguments. */
export const mismatch = (root: JsonSchema, given: unknown, name: string): string | undefined => {
  const typeOf = (value: unknown): string => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value)
  const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b)

  const outside = (size: number, least = -Infinity, most = Infinity): string | undefined =>
    size < least ? `at least ${least}` : size > most ? `at most ${most}` : undefined

  const check = (schema: JsonSchema, value: unknown, path: string): string | undefined => {
    const types = [schema.type ?? []].flat()
    const fits = (type: string): boolean => (type === "integer" ? Number.isInteger(value) : type === typeOf(value))
    if (types.length > 0 && !types.some(fits)) return `${path} must be ${types.join(" or ")}, not ${typeOf(value)}`
    if ("const" in schema && !same(schema.const, value)) return `${path} must be ${JSON.stringify(schema.const)}`
    if (schema.enum?.every((option) => !same(option, value))) {
      return `${path} must be one of ${JSON.stringify(schema.enum)}`
    }
    const matching = (options: ReadonlyArray<JsonSchema>): number =>
      options.filter((option) => check(option, value, path) === undefined).length
    if (schema.oneOf && matching(schema.oneOf) !== 1) return `${path} must fit exactly one of its forms`
    if (schema.anyOf && matching(schema.anyOf) === 0) return `${path} fits none of its forms`

    if (typeof value === "number") {
      const bound = outside(value, schema.minimum, schema.maximum)
      return bound && `${path} must be ${bound}`
    }
    if (typeof value === "string") {
      const counted = schema.minLength !== undefined || schema.maxLength !== undefined
      const bound = counted ? outside([...value].length, schema.minLength, schema.maxLength) : undefined
      return bound && `${path} must have ${bound} characters`
    }
    if (typeof value !== "object" || value === null) return undefined

    const { properties = {}, items = {}, additionalProperties = true } = schema
    const members = Object.entries(value).filter(([, member]) => member !== undefined)
    const isArray = Array.isArray(value)
    const bound = isArray ? outside(value.length, schema.minItems, schema.maxItems) : undefined
    if (bound !== undefined) return `${path} must have ${bound} items`
    const missing = isArray ? undefined : schema.required?.find((key) => !members.some(([has]) => has === key))
    if (missing !== undefined) return `${path}.${missing} is missing`
    for (const [key, member] of members) {
      const inner = isArray ? items : Object.hasOwn(properties, key) ? properties[key] : additionalProperties
      if (inner === false) return `${path}.${key} is not expected`
      const fault = typeof inner === "object" ? check(inner, member, `${path}.${key}`) : undefined
      if (fault !== undefined) return fault
    }
    return undefined
  }

  return check(root, given, name)
}
