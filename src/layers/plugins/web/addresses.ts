/** Keeps a URL that the model chose away from this machine and its network. */
import * as Effect from "effect/Effect"
import type { Rules } from "../../../services/Permissions.js"
import { type WebConnectorService, WebError } from "../../../services/Web.js"
import { bracketed, chooseRoute, listedAddresses, type Route, spelledOut } from "../../shared/network/addresses.js"
import { endpointOf, formatEndpoint, isAddress, isListed, unbracketed } from "../../shared/network/allowList.js"

export interface Reach {
  readonly rules: ReadonlyArray<Rules>
  /** The session's allow-list, if it has one. It alone then says which private addresses are open. */
  readonly allowDomains: ReadonlyArray<string> | undefined
}

/** The addresses that allow rules spell out. A wildcard, a host's name or a grant does not. */
const namedIn = (rules: ReadonlyArray<Rules>): Array<string> =>
  rules
    .flatMap(({ allow = [] }) => allow)
    .flatMap((rule) => spelledOut(/^(?:web_fetch|WebFetch)\(\s*domain:(.*?)\s*\)$/.exec(rule.trim())?.[1] ?? ""))

/** The addresses that may be used for this URL. A host is refused if any of its addresses is private and not named. */
export const routeTo = (
  url: URL,
  { rules, allowDomains }: Reach,
  { resolve }: WebConnectorService
): Effect.Effect<Route, WebError> =>
  Effect.gen(function* () {
    const target = endpointOf(url)
    if (allowDomains !== undefined && !isListed(allowDomains, target)) {
      const message = `${formatEndpoint(target)} is not on this session's allow-list.`
      return yield* new WebError({ code: "WEB_NOT_LISTED", message })
    }
    const host = unbracketed(url.hostname)
    const all = isAddress(host) ? [host] : yield* resolve(host)
    const route = chooseRoute(all, allowDomains ? listedAddresses(allowDomains, target.port) : namedIn(rules))
    if (!("refused" in route)) return route
    const { refused } = route
    const remedy = allowDomains
      ? `--allow-domain ${bracketed(refused)}:${target.port}`
      : `the allow rule web_fetch(domain:${bracketed(refused)})`
    return yield* new WebError({
      code: "WEB_PRIVATE_ADDRESS",
      message:
        `${refused === host ? host : `${host} is at ${refused}, which`} is not a public address. ` +
        `Only the person can open it, with ${remedy}.`
    })
  })
