import * as Effect from "effect/Effect"
import { WebError, type WebResponse } from "../../../services/Web.js"
import { oneLine } from "../../shared/text/clip.js"
import { type Reach, routeTo } from "./addresses.js"
import { connector, proxyFor } from "./connector.js"
import { hostOf } from "../../shared/network/hostSubject.js"
import { parseUrl } from "./url.js"

const maxRedirects = 5
const redirects = [301, 302, 303, 307, 308]

const headers = {
  accept: "text/markdown, text/html;q=0.9, text/*;q=0.8, application/pdf;q=0.8, */*;q=0.5",
  "user-agent": "Bridle (web_fetch)"
}

const blocked = (message: string): WebError => new WebError({ code: "WEB_REDIRECT_BLOCKED", message })

/** Follows redirects on the URL's own host. Another host needs a call of its own, which the rules and the person judge. */
export const download = Effect.fnUntraced(function* (
  first: URL,
  reach: Reach,
  maxBytes: number
): Effect.fn.Return<{ readonly url: URL; readonly response: WebResponse }, WebError> {
  const network = yield* connector
  let url = first
  for (let hops = 0; hops <= maxRedirects; hops++) {
    const { addresses, isPublic } = yield* routeTo(url, reach, network)
    const proxy = isPublic ? proxyFor(url) : undefined
    const response = yield* network.send({ url, addresses, proxy, headers, maxBytes })
    const { location } = response.headers
    if (location === undefined || !redirects.includes(response.status)) return { url, response }
    url = yield* Effect.mapError(parseUrl(location, url), ({ message }) =>
      blocked(`It redirects to ${oneLine(location, 200)}. ${message}`)
    )
    if (hostOf(url) !== hostOf(first)) {
      return yield* blocked(`It redirects to another host. To go on, call web_fetch with ${url.href}`)
    }
  }
  return yield* blocked(`It redirects more than ${maxRedirects} times.`)
})
