import * as Redacted from "effect/Redacted"
import type { McpTarget } from "../../services/McpConnector.js"
import { isSecretVariable } from "../shared/process/childEnvironment.js"

/** Replacing anything shorter would garble messages, and hide nothing. */
const minSecretLength = 4

const secretsOf = ({ endpoint, secrets = {} }: McpTarget): Array<readonly [label: string, value: string]> => {
  const written = JSON.stringify(endpoint)
  const named = [
    ...Object.entries(secrets).map(([label, value]) => [label, Redacted.value(value)] as const),
    // A preset's expression, or a program, can put one of the host's own secrets anywhere.
    ...Object.entries(process.env).flatMap(([name, value = ""]) =>
      isSecretVariable(name, []) && written.includes(value) ? [[`\${${name}}`, value] as const] : []
    )
  ]
  if (endpoint.transport === "stdio") {
    const secret = Object.entries(endpoint.env).filter(([name]) => isSecretVariable(name, []))
    return [...named, ...secret.map(([name, value]) => [`[env.${name}]`, value] as const)]
  }
  return [
    ...named,
    // Match the credential without `Bearer` or `Basic`, since a server that quotes it back leaves that out.
    ...Object.entries(endpoint.headers).map(
      ([name, value]) => [`[headers.${name}]`, value.replace(/^(Bearer|Basic) /i, "")] as const
    ),
    ["[oauth.clientSecret]", endpoint.oauth?.clientSecret ?? ""],
    ["[oauth.privateKey]", endpoint.oauth?.privateKey ?? ""]
  ]
}

/** Takes a server's secrets out of a text that is about to be shown or logged. */
export const redactorFor = (target: McpTarget): ((text: string) => string) => {
  const forms = secretsOf(target)
    .map(([label, value]) => [label, value.trim().toWellFormed()] as const)
    .filter(([, value]) => value.length >= minSecretLength)
    .flatMap(([label, value]) =>
      [value, encodeURIComponent(value), JSON.stringify(value).slice(1, -1)].map((form) => ({ label, form }))
    )
    .sort((a, b) => b.form.length - a.form.length)
  return (text) => forms.reduce((rest, { label, form }) => rest.replaceAll(form, () => label), text)
}
