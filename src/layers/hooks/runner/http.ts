import * as Effect from "effect/Effect"
import { type HookAction, type HookExit, HookFailure } from "../../../services/HookRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { describeError } from "../../shared/text/describeError.js"
import { HookOutput, tooLong } from "./HookOutput.js"

type Post = Extract<HookAction, { readonly type: "http" }>

/** What `fetch` refuses in an address or a header, it quotes in its error, secrets and all. */
const prepare = (action: Post): { readonly url: URL; readonly headers: Headers } | undefined => {
  try {
    const [url, headers] = [new URL(action.url), new Headers(action.headers)]
    headers.set("content-type", "application/json")
    if (url.username !== "" || url.password !== "") {
      const login = decodeURIComponent(`${url.username}:${url.password}`)
      headers.set("authorization", `Basic ${Buffer.from(login).toString("base64")}`)
    }
    return { url: Object.assign(url, { username: "", password: "" }), headers }
  } catch {
    return undefined
  }
}

const post = async (
  action: Post,
  payload: JsonObject,
  limit: number,
  signal: AbortSignal
): Promise<HookExit | HookFailure> => {
  const request = prepare(action)
  if (request === undefined) return new HookFailure({ message: "has a header or a login that cannot be sent" })
  // A redirect could carry the payload past `allowedHttpHookUrls`.
  const response = await fetch(request.url, {
    method: "POST",
    headers: request.headers,
    body: JSON.stringify(payload),
    redirect: "manual",
    signal
  })
  if (!response.ok) {
    await response.body?.cancel()
    return new HookFailure({ message: `answered with HTTP status ${response.status}` })
  }
  const body = new HookOutput(limit)
  for await (const chunk of response.body ?? [])
    if (!body.add(chunk)) return tooLong(limit, { code: 0, stdout: body.text(), stderr: "" })
  const stdout = body.text().trim()
  return stdout === "" || stdout.startsWith("{")
    ? { code: 0, stdout, stderr: "" }
    : new HookFailure({ message: "answered with a body that is not JSON" })
}

export const runHttp = (action: Post, payload: JsonObject, limit: number): Effect.Effect<HookExit, HookFailure> =>
  Effect.tryPromise({
    try: (signal) => post(action, payload, limit, signal),
    catch: (error) => {
      const cause = error instanceof Error ? (error.cause ?? error) : error
      return new HookFailure({ message: `could not be reached: ${describeError(cause)}` })
    }
  }).pipe(Effect.flatMap((result) => (result instanceof HookFailure ? result : Effect.succeed(result))))
