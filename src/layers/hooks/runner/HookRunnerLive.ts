import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import {
  type HookAction,
  type HookExit,
  HookFailure,
  type HookRequest,
  HookRunner
} from "../../../services/HookRunner.js"
import { McpSupervisor } from "../../../services/McpSupervisor.js"
import { textOf, userMessage } from "../../../services/Message.js"
import { Models } from "../../../services/Models.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { Shell } from "../../../services/Shell.js"
import { textOfBlocks } from "../payloads.js"
import { tooLong } from "./HookOutput.js"
import { runCommand } from "./command.js"
import { runHttp } from "./http.js"

type Action<Type> = Extract<HookAction, { readonly type: Type }>

const judgeInstructions = `You check one condition for a coding agent's harness. Answer with one JSON object and nothing else:
{"ok": true} if the condition is met, or {"ok": false, "reason": "why not"} if it is not.
Add "impossible": true if it can never be met.`

const askModel = (
  { prompt, model }: Action<"prompt">,
  session: SessionHandle
): Effect.Effect<string, HookFailure, Models> =>
  Effect.gen(function* () {
    const models = yield* Models
    const fallback = session.model ?? models.defaultModel
    const own = fallback === undefined ? Effect.fail({ message: "no model is set" }) : models.get(fallback)
    const client = yield* model === undefined ? own : Effect.orElse(models.get(model), () => own)
    const reply = yield* client.generate({ system: judgeInstructions, messages: [userMessage(prompt)], tools: [] })
    yield* Effect.ignore(session.addUsage(reply.usage, "hook"))
    return textOf(reply.content)
  }).pipe(Effect.mapError(({ message }) => new HookFailure({ message: `got no verdict: ${message}` })))

const callTool = (
  { server, tool, input }: Action<"mcp_tool">,
  session: SessionHandle
): Effect.Effect<string, HookFailure> =>
  McpSupervisor.find(server).pipe(
    Effect.flatMap((found) => Effect.zipRight(found.settled, found.callTool(tool, input))),
    Effect.provideService(Session, session),
    Effect.flatMap(({ content, isError }) =>
      isError ? Effect.fail({ message: textOfBlocks(content) }) : Effect.succeed(textOfBlocks(content))
    ),
    Effect.mapError(({ message }) => new HookFailure({ message: `failed: ${message}` }))
  )

const run = (
  { action, payload, session, onFirstLine }: HookRequest,
  limit: number
): Effect.Effect<HookExit, HookFailure, Settings | Shell | Models | Scope.Scope> => {
  if (action.type === "command") return runCommand(action, onFirstLine)
  if (action.type === "http") return runHttp(action, payload, limit)
  return Effect.flatMap(action.type === "prompt" ? askModel(action, session) : callTool(action, session), (stdout) =>
    Buffer.byteLength(stdout) > limit ? tooLong(limit) : Effect.succeed({ code: 0, stdout, stderr: "" })
  )
}

export const layer: Layer.Layer<HookRunner, never, Settings | Shell | Models> = Layer.effect(
  HookRunner,
  Effect.gen(function* () {
    const services = Context.pick(Settings, Shell, Models)(yield* Effect.context<Settings | Shell | Models>())
    const limit = (yield* Settings).limits.hookOutputBytes
    return { run: (request) => Effect.provide(run(request, limit), services) }
  })
)
