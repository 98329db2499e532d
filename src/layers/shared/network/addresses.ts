/** Tells the public internet from this machine and its network. */
import { lookup } from "node:dns/promises"
import ipaddr from "ipaddr.js"
import { entriesOf, isAddress, unbracketed } from "./allowList.js"

/** Every address of a name, IPv4 first. */
export const lookUp = async (host: string): Promise<Array<string>> =>
  (await lookup(host, { all: true })).sort((a, b) => a.family - b.family).map(({ address }) => address)

export const isPublic = (address: string): boolean => {
  const parsed = ipaddr.process(address)
  // The library takes ::1.2.3.4 and other unassigned space for unicast. Only 2000::/3 is routed.
  return parsed.range() === "unicast" && (parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3")))
}

/** A host's addresses, if they are known without DNS: it is an IP address or `localhost`. */
export const spelledOut = (host: string): Array<string> =>
  host.toLowerCase() === "localhost" ? ["127.0.0.1", "::1"] : isAddress(host) ? [unbracketed(host)] : []

/** The addresses that an allow-list opens at this port, private or not. */
export const listedAddresses = (list: ReadonlyArray<string>, port: number): Array<string> =>
  entriesOf(list).flatMap((entry) => ((entry.port ?? port) === port ? spelledOut(entry.host) : []))

export interface Route {
  readonly addresses: ReadonlyArray<string>
  /** Only a route to public addresses may go through a proxy. */
  readonly isPublic: boolean
}

/**
 * Which of a host's addresses may be used. If any is private, only the private ones in `opened` may be. If none of
 * those is in `opened`, the host is refused.
 */
export const chooseRoute = (
  all: ReadonlyArray<string>,
  opened: ReadonlyArray<string>
): Route | { readonly refused: string } => {
  const spelling = (address: string): string => ipaddr.process(address).toString()
  const closed = all.filter((address) => !isPublic(address))
  const named = closed.filter((address) => opened.map(spelling).includes(spelling(address)))
  if (named.length > 0) return { addresses: named, isPublic: false }
  return closed[0] === undefined ? { addresses: all, isPublic: true } : { refused: closed[0] }
}

/** Puts an IPv6 address in brackets, as allow-lists and rules write it. */
export const bracketed = (address: string): string => (address.includes(":") ? `[${address}]` : address)
