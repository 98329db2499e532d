/** A session's list of the hosts that it may reach. Entries and targets are both written `HOST[:PORT]`. */
import { isIP } from "node:net"
import * as Schema from "effect/Schema"
import type { PermissionState } from "../../../services/Permissions.js"
import { hostOf } from "./hostSubject.js"

export interface HostAndPort {
  /** As `hostOf` gives it, so an IPv6 address is in brackets. In an entry it may start with `*.`. */
  readonly host: string
  readonly port: number | undefined
}

export const unbracketed = (host: string): string => host.replace(/^\[(.*)\]$/, "$1")

export const isAddress = (host: string): boolean => isIP(unbracketed(host)) !== 0

/**
 * Parses `HOST[:PORT]` into one canonical form, whatever its case, script or address notation. Undefined if invalid.
 */
export const parseEndpoint = (text: string): HostAndPort | undefined => {
  const given = isIP(text.trim()) === 6 ? `[${text.trim()}]` : text.trim()
  const [, wildcard = "", name, digits] =
    /^(\*\.)?(\[[\da-f:.]+\]|[^\s:/\\?#@%[\]]+)(?::(\d{1,5}))?$/i.exec(given) ?? []
  if (name === undefined || !URL.canParse(`http://${name}`)) return undefined
  const host = hostOf(new URL(`http://${name}`))
  const port = digits === undefined ? undefined : Number(digits)
  const isHost = isAddress(host) ? wildcard === "" : host.length <= 253 && /^[\w-]+(\.[\w-]+)*$/.test(host)
  return isHost && port !== 0 && (port ?? 0) <= 65_535 ? { host: wildcard + host, port } : undefined
}

export const formatEndpoint = ({ host, port }: HostAndPort): string => (port === undefined ? host : `${host}:${port}`)

export const endpointOf = (url: URL): HostAndPort & { readonly port: number } => ({
  host: hostOf(url),
  port: Number(url.port || (url.protocol === "https:" ? 443 : 80))
})

export const entriesOf = (list: ReadonlyArray<string>): Array<HostAndPort> =>
  list.flatMap((entry) => parseEndpoint(entry) ?? [])

/** Each entry once, in its one spelling. */
export const tidyList = (list: ReadonlyArray<string>): Array<string> => [
  ...new Set(entriesOf(list).map(formatEndpoint))
]

/** `*.example.com` covers every name below it, but not `example.com`. A target whose port is not known needs only its host. */
export const isListed = (list: ReadonlyArray<string>, target: HostAndPort): boolean =>
  entriesOf(list).some(
    ({ host, port }) =>
      (host.startsWith("*.") ? target.host.endsWith(host.slice(1)) : target.host === host) &&
      (port === undefined || target.port === undefined || port === target.port)
  )

export const AllowDomains: Schema.Schema<ReadonlyArray<string>> = Schema.Array(
  Schema.String.pipe(
    Schema.filter(
      (entry) =>
        parseEndpoint(entry) !== undefined ||
        `${JSON.stringify(entry)} is not HOST[:PORT]. Give one host with no scheme or path, such as example.com, *.example.com or 10.0.0.5:8080`
    )
  )
)

type Network = Pick<PermissionState, "network" | "allowDomains">

/** Undefined if the session has all of the network, or none. */
export const listInForce = ({ network, allowDomains }: Network): ReadonlyArray<string> | undefined =>
  network === "on" ? allowDomains : undefined

/** Describes the network setting, in words that follow "network" in a sentence. */
export const describeNetwork = (state: Network): string => {
  const list = listInForce(state)
  return list === undefined ? state.network : `limited to ${list.join(", ") || "an empty list"}`
}
