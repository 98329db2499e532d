import * as Redacted from "effect/Redacted"
import { isSecretVariable } from "../shared/process/childEnvironment.js"
import type { ServerDefinition } from "./ServerDefinition.js"

/** Shorter values are not treated as credentials, since an unrelated variable could easily have the same value. */
const minLength = 8

/** Whether the name of a variable, a header, a query parameter or a flag suggests a credential. */
export const namesCredential = (name: string): boolean =>
  /^((Proxy-)?Authorization|Cookie)$/i.test(name) || isSecretVariable(name, [])

/** Each value that is given under a name. */
const namedValues = ({ endpoint }: ServerDefinition): Array<readonly [string, string]> => {
  if (endpoint.transport !== "stdio") {
    const { headers, url, oauth } = endpoint
    return [
      ...Object.entries(headers),
      ...new URL(url).searchParams,
      ["clientSecret", oauth?.clientSecret ?? ""],
      ["privateKey", oauth?.privateKey ?? ""]
    ]
  }
  const flags = endpoint.args.flatMap((arg, index) => {
    const [, name, value = endpoint.args[index + 1] ?? ""] =
      /^(-[\w-]+$|[\w-]+(?=[=:]))(?:[=:] ?(.*))?/s.exec(arg) ?? []
    return name === undefined ? [] : [[name, value] as const]
  })
  return [...Object.entries(endpoint.env), ...flags]
}

/**
 * The host's variables that hold one of a server's credentials. They are matched by value, since evaluating a row's
 * expression loses the variable's name.
 */
export const credentialVariables = (definition: ServerDefinition): Array<string> => {
  const values = namedValues(definition).flatMap(([name, value]) => {
    const marked = definition.secrets?.[`[${name}]`]
    const isCredential = namesCredential(name) || (marked !== undefined && Redacted.value(marked) === value)
    return isCredential ? [value, value.replace(/^(Bearer|Basic|token) /i, "")] : []
  })
  // A path is not withheld: it only says where a credential is, and other programs may need it.
  const secrets = new Set(values.filter((value) => value.length >= minLength && !value.startsWith("/")))
  return secrets.size === 0 ? [] : Object.keys(process.env).filter((name) => secrets.has(process.env[name] ?? ""))
}
