// Nothing here can leave this machine, whichever guard fails: the connector dials only 127.0.0.1 and asks no name
// server, and a command is given a name only together with the proxy, or with a loopback address for it.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { vi } from "vitest"
import { WebConnector, WebTools } from "../../../src/index.js"
import { live } from "../../../src/layers/plugins/web/connector.js"
import { site } from "../../support/allowList.js"
import { standardTools } from "../../support/tools.js"
import { makeWorld } from "./world.js"

/** Only ever compared. */
export const publicAddress = "93.184.215.14"
const addresses = {
  "inner.test": ["10.0.0.5"],
  "mixed.test": [publicAddress, "127.0.0.1"],
  "mapped.test": ["::ffff:10.0.0.5"]
}

export const viaProxy = 'curl -sS -m 60 -x "${http_proxy:?}" --noproxy ""'

export const setUp = (handler?: Parameters<typeof site>[0]) =>
  Effect.gen(function* () {
    const world = makeWorld("/var/tmp", { "home/.npmrc": "audit=false\nupdate-notifier=false\n" })
    for (const name of Object.keys(process.env).filter((name) => /proxy/i.test(name))) vi.stubEnv(name, undefined)
    const web = yield* Effect.promise(() => site(handler))
    const [looked, dialled]: Array<Array<string>> = [[], []]
    const connector = Layer.succeed(WebConnector, {
      resolve: (host) => Effect.sync(() => (looked.push(host), addresses[host] ?? [publicAddress])),
      reroute: (address, port) => (dialled.push(`${address}:${port}`), { address: "127.0.0.1", port: web.port }),
      send: (request) => {
        const url = new URL(`http://${request.url.hostname}:${web.port}${request.url.pathname}`)
        return live.send({ ...request, url, addresses: ["127.0.0.1"], proxy: undefined })
      }
    })
    const open = (
      allowDomains: Array<string> | undefined,
      { overrides = Layer.empty, ...more }: Record<string, unknown> = {}
    ) =>
      Effect.map(
        world.open({
          allowDomains,
          approval: "never",
          tools: [...standardTools, WebTools.plugin],
          overrides: Layer.merge(connector, overrides),
          ...more
        }),
        (tools) => ({
          ...tools,
          curl: (args: string) => Effect.map(tools.bash(`${viaProxy} ${args}`), ({ text }) => text),
          fetch: (url: string) => Effect.map(tools.call("web_fetch", { url }), ({ text }) => text)
        })
      )
    return { ...world, ...web, open, looked, dialled }
  })
