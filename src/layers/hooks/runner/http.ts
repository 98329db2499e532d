import * as Effect from "effect/Effect"
import { type HookAction, type HookExit, HookFailure } from "../../../services/HookRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { describeError } from "../../shared/describeError.js"
import { Capture, tooLong } from "./Capture.js"

type Post = Extract<HookAction, { readonly type: "http" }>

const post = async (
  { url, headers }: Post,
  payload: JsonObject,
  limit: number,
  signal: AbortSignal
): Promise<HookExit | HookFailure> => {
  const sent = new Headers(headers)
  sent.set("content-type", "application/json")
  // A redirect could carry the payload past `allowedHttpHookUrls`.
  const response = await fetch(url, {
    method: "POST",
    headers: sent,
    body: JSON.stringify(payload),
    redirect: "manual",
    signal
  })
  if (!response.ok) {
    await response.body?.cancel()
    return new HookFailure({ message: `answered with HTTP status ${response.status}` })
  }
  const body = new Capture(limit)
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
