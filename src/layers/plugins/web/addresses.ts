/** Keeps a URL that the model chose away from this machine and its network. */
import { isIP } from "node:net"
import * as Effect from "effect/Effect"
import ipaddr from "ipaddr.js"
import type { Rules } from "../../../services/Permissions.js"
import { type WebConnectorService, WebError } from "../../../services/Web.js"

const bare = (host: string): string => host.replace(/^\[(.*)\]$/, "$1")

const isPublic = (address: string): boolean => {
  const parsed = ipaddr.process(address)
  // The library takes ::1.2.3.4 and other unassigned space for unicast. Only 2000::/3 is routed.
  return parsed.range() === "unicast" && (parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3")))
}

/** Whether an allow rule spells out this address. A wildcard, a host's name or a grant does not. */
const isNamed = (address: string, rules: ReadonlyArray<Rules>): boolean => {
  const parsed = ipaddr.process(address)
  return rules
    .flatMap(({ allow = [] }) => allow)
    .map((rule) => bare(/^(?:web_fetch|WebFetch)\(\s*domain:(.*?)\s*\)$/.exec(rule.trim())?.[1] ?? ""))
    .flatMap((named) => (named.toLowerCase() === "localhost" ? ["127.0.0.1", "::1"] : [named]))
    .some((named) => isIP(named) !== 0 && ipaddr.process(named).toString() === parsed.toString())
}

export interface Route {
  readonly addresses: ReadonlyArray<string>
  /** A proxy is for the public web alone. */
  readonly isPublic: boolean
}

/** The addresses that may be used for this URL. A host is refused if any of its addresses is private and not named. */
export const routeTo = (
  url: URL,
  rules: ReadonlyArray<Rules>,
  { resolve }: WebConnectorService
): Effect.Effect<Route, WebError> =>
  Effect.gen(function* () {
    const host = bare(url.hostname)
    const all = isIP(host) === 0 ? yield* resolve(host) : [host]
    const named = all.filter((address) => !isPublic(address) && isNamed(address, rules))
    if (named.length > 0) return { addresses: named, isPublic: false }
    const refused = all.find((address) => !isPublic(address))
    if (refused === undefined) return { addresses: all, isPublic: true }
    const written = isIP(refused) === 6 ? `[${refused}]` : refused
    return yield* new WebError({
      code: "WEB_PRIVATE_ADDRESS",
      message:
        `${refused === host ? host : `${host} is at ${refused}, which`} is not a public address. ` +
        `Only the person can open it, with the allow rule web_fetch(domain:${written}).`
    })
  })
