import * as Effect from "effect/Effect"
import { getProxyForUrl } from "proxy-from-env"
import { ModelError } from "../../services/Models.js"
import { isLoopback } from "../shared/network/loopback.js"
import type { Endpoint } from "./Endpoint.js"

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` choose for this endpoint, if any. */
export const proxyFor = ({ name, baseUrl }: Endpoint): Effect.Effect<URL | undefined, ModelError> =>
  Effect.suspend(() => {
    const setting = getProxyForUrl(baseUrl.href)
    const proxy = URL.canParse(setting) ? new URL(setting) : undefined
    const usable = proxy?.protocol === "http:" || proxy?.protocol === "https:"
    // A proxy on another machine cannot reach a server on this one.
    if (setting === "" || (isLoopback(baseUrl) && !(usable && isLoopback(proxy)))) return Effect.succeed(undefined)
    if (usable) return Effect.succeed(proxy)
    const message = `The proxy for ${baseUrl.origin} is not an http or https address. Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY.`
    return new ModelError({ reason: "invalid-request", model: name, message })
  })
