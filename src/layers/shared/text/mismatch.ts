/** For a schema that nobody has checked, such as an MCP server's. Only the value's shape is judged. */
export interface Foreign {
  /** What a `$ref` points to. */
  readonly resolve: (reference: unknown) => unknown
  /** After this much work the value is allowed, so that no schema can hold up the host. */
  readonly maxSteps: number
}

/**
 * The first way in which a JSON value misses a JSON Schema. It runs no `pattern`, which could take for ever, and what
 * it does not understand allows anything. It is also sent into QuickJS as source text, so it uses nothing from outside
 * its own body.
 */
export const mismatch = (root: unknown, given: unknown, name: string, foreign?: Foreign): string | undefined => {
  type Fault = string | undefined
  type Fields = Readonly<Record<string, unknown>>
  const maxDepth = 128
  const knownTypes = ["object", "array", "string", "number", "integer", "boolean", "null"]
  let stepsLeft = foreign?.maxSteps ?? Infinity

  const typeOf = (value: unknown): string => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value)
  const isFields = (value: unknown): value is Fields => typeOf(value) === "object"
  const listOf = (value: unknown): ReadonlyArray<unknown> => {
    const list: ReadonlyArray<unknown> = Array.isArray(value) ? value : []
    stepsLeft -= list.length
    return stepsLeft < 0 ? [] : list
  }
  const byKey = (_: string, value: unknown): unknown =>
    isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value
  const same = (a: unknown, b: unknown): boolean =>
    typeof a === "object" ? JSON.stringify(a, byKey) === JSON.stringify(b, byKey) : a === b

  const wrongKind = (schema: Fields, value: unknown, path: string): Fault => {
    const named = [schema["type"], schema["nullable"] === true && "type" in schema && "null"].flat()
    const types = listOf(named).filter((type) => typeof type === "string")
    const fits = (type: string): boolean =>
      !knownTypes.includes(type) || (type === "integer" ? Number.isInteger(value) : type === typeOf(value))
    if (types.length > 0 && !types.some(fits)) return `${path} must be ${types.join(" or ")}, not ${typeOf(value)}`
    if ("const" in schema && !same(schema["const"], value)) return `${path} must be ${JSON.stringify(schema["const"])}`
    const choices = listOf(schema["enum"])
    const isChoice = choices.length === 0 || choices.some((choice) => same(choice, value))
    return isChoice ? undefined : `${path} must be one of ${JSON.stringify(choices)}`
  }

  const outOfBounds = (schema: Fields, value: unknown, path: string): Fault => {
    const bound = (verb: string, size: () => number, least: unknown, most: unknown, unit = ""): Fault => {
      if (typeof least === "number" && size() < least) return `${path} must ${verb} at least ${least}${unit}`
      return typeof most === "number" && size() > most ? `${path} must ${verb} at most ${most}${unit}` : undefined
    }
    if (typeof value === "number") return bound("be", () => value, schema["minimum"], schema["maximum"])
    if (Array.isArray(value)) return bound("have", () => value.length, schema["minItems"], schema["maxItems"], " items")
    if (typeof value !== "string") return undefined
    return bound("have", () => [...value].length, schema["minLength"], schema["maxLength"], " characters")
  }

  const wrongForm = (schema: Fields, path: string, faultIn: (part: unknown) => Fault): Fault => {
    const fits = (form: unknown): boolean => faultIn(form) === undefined
    const [anyOf, oneOf] = [listOf(schema["anyOf"]), listOf(schema["oneOf"])]
    if ([anyOf, oneOf].some((forms) => forms.length > 0 && !forms.some(fits))) return `${path} fits none of its forms`
    // Skip this for a foreign schema: its forms may differ only in keywords that are not checked here.
    if (!foreign && oneOf.filter(fits).length > 1) return `${path} must fit exactly one of its forms`
    for (const part of [foreign?.resolve(schema["$ref"]), ...listOf(schema["allOf"])]) {
      const fault = faultIn(part)
      if (fault !== undefined) return fault
    }
    return undefined
  }

  const wrongMember = (schema: Fields, value: unknown, path: string, depth: number): Fault => {
    if (Array.isArray(value)) {
      for (const [index, item] of listOf("prefixItems" in schema ? [] : value).entries()) {
        const fault = check(schema["items"], item, `${path}[${index}]`, depth)
        if (fault !== undefined) return fault
      }
    }
    if (!isFields(value)) return undefined
    const has = (key: string): boolean => Object.hasOwn(value, key) && value[key] !== undefined
    const missing = listOf(schema["required"]).find((key) => typeof key === "string" && !has(key))
    if (typeof missing === "string") return `${path}.${missing} is missing`
    const properties = isFields(schema["properties"]) ? schema["properties"] : {}
    const others = "patternProperties" in schema ? true : schema["additionalProperties"]
    for (const key of Object.keys(value).filter(has)) {
      const fault = check(
        Object.hasOwn(properties, key) ? properties[key] : others,
        value[key],
        `${path}.${key}`,
        depth
      )
      if (fault !== undefined || stepsLeft < 0) return fault
    }
    return undefined
  }

  const check = (schema: unknown, value: unknown, path: string, depth: number): Fault => {
    if (--stepsLeft < 0 || depth > maxDepth) return undefined
    if (!isFields(schema)) return schema === false ? `${path} is not expected` : undefined
    return (
      wrongKind(schema, value, path) ??
      (foreign ? undefined : outOfBounds(schema, value, path)) ??
      wrongForm(schema, path, (part) => check(part, value, path, depth + 1)) ??
      wrongMember(schema, value, path, depth + 1)
    )
  }

  return check(root, given, name, 0)
}
