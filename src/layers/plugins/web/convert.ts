/** Turns a response into text. HTML and PDF can take seconds, or for ever, so they go to a worker that can be ended. */
import { createRequire } from "node:module"
import * as path from "node:path"
import { MIMEType } from "node:util"
import { Worker } from "node:worker_threads"
import * as Effect from "effect/Effect"
import { WebError, type WebResponse } from "../../../services/Web.js"
import { describeError } from "../../shared/text/describeError.js"

// The worker is inline source, so that it starts the same way from the build, a bundle or the TypeScript.
const workerSource = `
const { parentPort, workerData: { html, pdf, url, paths } } = require("node:worker_threads")
globalThis.fetch = () => Promise.reject(new Error("A page is converted without the network."))
const fromHtml = async () => {
  const { document } = require(paths.linkedom).parseHTML(html)
  const { Defuddle } = require(paths.defuddle)
  const { title, content } = await Defuddle(document, url, { markdown: true, useAsync: false })
  return title ? "# " + title + "\\n\\n" + content : content
}
const fromPdf = async () => {
  const { getDocumentProxy, extractText } = require(paths.unpdf)
  const { text } = await extractText(await getDocumentProxy(pdf, { isEvalSupported: false, verbosity: 0 }))
  return text.flatMap((page, index) => (page.trim() ? ["## Page " + (index + 1), page] : [])).join("\\n\\n")
}
void (pdf ? fromPdf() : fromHtml()).then((text) => parentPort.postMessage(text))`

const libraryPaths = (): Record<string, string> => {
  const { resolve } = createRequire(import.meta.url)
  // defuddle/node is CommonJS, but is exported only to `import`.
  const defuddle = path.join(path.dirname(resolve("defuddle")), "node.js")
  return { defuddle, linkedom: resolve("linkedom"), unpdf: resolve("unpdf") }
}

const unreadable = (why: string): WebError => new WebError({ code: "WEB_UNREADABLE", message: why })

const inWorker = (
  input: { readonly html: string; readonly url: string } | { readonly pdf: Uint8Array }
): Effect.Effect<string, WebError> =>
  Effect.acquireUseRelease(
    Effect.sync(() => {
      const options = { eval: true, execArgv: [], env: {}, stdout: true, stderr: true }
      const resourceLimits = { maxOldGenerationSizeMb: 512 }
      return new Worker(workerSource, { ...options, resourceLimits, workerData: { ...input, paths: libraryPaths() } })
    }),
    (worker) =>
      Effect.async<string, WebError>((resume) => {
        const fail = (why: string): void => resume(Effect.fail(unreadable(`It could not be turned into text: ${why}`)))
        worker.stdout.resume()
        worker.stderr.resume()
        worker.on("message", (text) => resume(Effect.succeed(String(text))))
        worker.on("error", (error) => fail(describeError(error)))
        worker.on("exit", () => fail("the converter ended without an answer."))
      }),
    (worker) => Effect.promise(() => worker.terminate())
  )

const textTypes = /^text\/|[/+](json|xml|yaml|toml|javascript|x-ndjson|x-sh)$/

export const toMarkdown = (url: URL, { headers, body }: WebResponse): Effect.Effect<string, WebError> =>
  Effect.gen(function* () {
    const type = yield* Effect.orElseSucceed(
      Effect.try(() => new MIMEType(headers["content-type"] ?? "")),
      () => new MIMEType("text/plain")
    )
    const start = Buffer.from(body.subarray(0, 1024)).toString("latin1")
    if (type.essence === "application/pdf" || start.startsWith("%PDF-"))
      return yield* inWorker({ pdf: new Uint8Array(body) })
    if (!textTypes.test(type.essence))
      return yield* unreadable(`It is ${type.essence}, and only pages, text and PDFs can be read.`)

    const isHtml = type.subtype.includes("html")
    const declared =
      type.params.get("charset") ?? (isHtml ? /<meta[^>]+charset=["']?([\w-]+)/i.exec(start)?.[1] : undefined)
    const text = yield* Effect.try({
      try: () => new TextDecoder(declared).decode(body),
      catch: () => unreadable(`Its character set, ${declared}, is unknown.`)
    })
    if (!isHtml) return text
    // A browser supplies these tags when a page leaves them out. The parser here does not.
    const html = /<body[\s>]/i.test(text) && /<html[\s>]/i.test(text) ? text : `<html><body>${text}</body></html>`
    return yield* inWorker({ html, url: url.href })
  })
