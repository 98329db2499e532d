import { createHash } from "node:crypto"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import { describeError } from "../../layers/shared/text/describeError.js"
import { packageRoot } from "../../layers/shared/files/packageRoot.js"
import { ConfigError } from "../../services/ConfigError.js"

const nothingElse = "default-src 'none'; base-uri 'none'; form-action 'none'"

/** `frame-src` also holds a client half's frame to this origin, wherever it tries to go. */
const pagePolicy =
  `${nothingElse}; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; ` +
  "frame-src 'self'; frame-ancestors 'none'"

/** It names no URL, so the frame can load none. `sandbox` holds even if the route is opened by itself. */
const framePolicy = (script: string): string =>
  `${nothingElse}; script-src 'sha256-${createHash("sha256").update(script).digest("base64")}' 'unsafe-eval'; ` +
  "style-src 'unsafe-inline'; img-src data: blob:; font-src data:; frame-ancestors 'self'; sandbox allow-scripts allow-forms"

const respond = (body: string, type: string, policy: string): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.text(body, {
    contentType: `${type}; charset=utf-8`,
    headers: {
      "content-security-policy": policy,
      "cache-control": "no-cache",
      etag: `"${createHash("sha256").update(policy).update(body).digest("base64url")}"`,
      "referrer-policy": "no-referrer",
      "cross-origin-opener-policy": "same-origin",
      "x-dns-prefetch-control": "off"
    }
  })

/** The console's files by path. They hold nothing secret, so they need no token. */
export const loadPages: Effect.Effect<
  ReadonlyMap<string, HttpServerResponse.HttpServerResponse>,
  ConfigError
> = Effect.tryPromise({
  try: async () => {
    const read = (name: string): Promise<string> => fs.readFile(path.join(packageRoot(), "dist/console", name), "utf8")
    const [script, style] = await Promise.all([read("frame.js"), read("frame.css")])
    const frame = `<!doctype html><meta charset="utf-8"><style>${style}</style><body><script>${script}</script>`
    return new Map([
      ["/", respond(await read("index.html"), "text/html", pagePolicy)],
      ["/console.js", respond(await read("console.js"), "text/javascript", nothingElse)],
      ["/console.css", respond(await read("console.css"), "text/css", nothingElse)],
      ["/icon.svg", respond(await read("icon.svg"), "image/svg+xml", nothingElse)],
      ["/frame", respond(frame, "text/html", framePolicy(script))]
    ])
  },
  catch: (error) =>
    new ConfigError({ problem: `The console is not built. Run "npm run build". ${describeError(error)}` })
})
