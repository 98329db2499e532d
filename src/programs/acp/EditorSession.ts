import type * as Acp from "@agentclientprotocol/sdk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as McpClient from "../../layers/mcp/McpClient.js"
import * as QuestionsLive from "../../layers/requests/QuestionsLive.js"
import { Approval } from "../../services/Approval.js"
import { ConfigError } from "../../services/ConfigError.js"
import type { Notice } from "../../services/Notices.js"
import { Settings } from "../../services/Settings.js"
import { hostLayer } from "../cli/hostLayer.js"
import { noModelHelp } from "../cli/models.js"
import { checkFolder } from "../cli/movedSessions.js"
import { offeredModels } from "../cli/offeredModels.js"
import { findSession, openSession } from "../cli/openSession.js"
import { printNotice } from "../cli/output.js"
import { requireModel } from "../cli/requireModel.js"
import type { Setup } from "../cli/setup.js"
import { type EditorClient, RequestRefused } from "./EditorClient.js"
import { makeFeed } from "./Feed.js"
import { type SessionOptionLists, optionsOf } from "./options.js"
import { askApproval, type Asker, askQuestions } from "./requests.js"
import { editorServers } from "./servers.js"
import { runPrompt } from "./turn.js"

/** A session that the editor has open. */
export interface EditorSession {
  readonly id: string
  readonly workspace: string
  readonly options: () => SessionOptionLists
  readonly replay: Effect.Effect<void>
  /** Starts the updates, with the notices that came while the session opened. */
  readonly announce: Effect.Effect<void>
  /** Returns after the turn's last update. */
  readonly prompt: (blocks: ReadonlyArray<Acp.ContentBlock>) => Effect.Effect<Acp.StopReason, unknown>
  readonly cancel: Effect.Effect<void>
  readonly setOption: (id: string, value: unknown) => Effect.Effect<void, unknown>
}

const findExactly = Effect.fnUntraced(function* (id: string, workspace: string) {
  const missing = new RequestRefused({ reason: "not-found", message: `There is no session "${id}".` })
  const found = yield* Effect.catchTag(findSession(id), "ConfigError", () => missing)
  if (found.id !== id) return yield* missing
  return yield* Effect.mapError(checkFolder(found, workspace), ({ problem }) => new ConfigError({ problem }))
})

/**
 * Opens a new session, or the stored `target`. It gets a host of its own, since the editor names a folder and MCP
 * servers for each session, and the folder decides which presets and config there are.
 */
export const openEditorSession = (
  editor: EditorClient,
  setup: Setup,
  servers: ReadonlyArray<Acp.McpServer>,
  target: string | undefined
): Effect.Effect<EditorSession, unknown, Scope.Scope> =>
  Effect.gen(function* () {
    /** Done once the editor knows the session's id. */
    const announced = yield* Deferred.make<Asker>()
    const early: Array<Notice> = []
    let show = (notice: Notice): Effect.Effect<void> => Effect.sync(() => void early.push(notice))
    const onNotice = (notice: Notice): Effect.Effect<void> => Effect.flatMap(printNotice(notice), () => show(notice))

    const { configs, warnings } = editorServers(servers)
    for (const text of warnings) yield* onNotice({ level: "warning", text })
    const plugins = configs.map((config) => McpClient.server(config))
    const overrides = Layer.merge(
      Approval.layer((request) => Effect.flatMap(announced, (asker) => askApproval(asker, request))),
      QuestionsLive.layerWith(({ questions }) => Effect.flatMap(announced, (asker) => askQuestions(asker, questions)))
    )
    const host = yield* Layer.build(hostLayer(setup, { overrides, plugins, onNotice, subagentApproval: "ask" }))

    return yield* Effect.gen(function* () {
      yield* target === undefined ? requireModel(setup) : findExactly(target, setup.workspace)
      const session = yield* openSession(setup, target)
      if (session.model === undefined) return yield* new ConfigError({ problem: noModelHelp })
      const settings = yield* Settings
      // OpenRouter's models are left out, since its hundreds would bury the rest.
      const models = yield* offeredModels(setup, session.model, ["openrouter"])
      const options = (): SessionOptionLists => optionsOf(session, settings, models)
      const feed = yield* makeFeed(session, editor, options)
      const asker: Asker = { session, editor, feed }
      const scope = yield* Effect.scope
      const refresh = Effect.zipRight(feed.measure, feed.catchUp)

      const announce = yield* Effect.once(
        Effect.gen(function* () {
          show = feed.notice
          yield* Effect.forEach(early.splice(0), show)
          yield* Effect.zipRight(feed.catchUp, Deferred.succeed(announced, asker))
          yield* Effect.forkIn(refresh, scope)
        })
      )

      const running = new Set<Deferred.Deferred<Acp.StopReason>>()
      const prompt: EditorSession["prompt"] = (blocks) =>
        Effect.acquireUseRelease(
          Effect.tap(Deferred.make<Acp.StopReason>(), (cancelled) => running.add(cancelled)),
          (cancelled) =>
            announce.pipe(
              Effect.zipRight(Effect.provide(runPrompt(asker, blocks), host)),
              Effect.tap(feed.measure),
              Effect.raceFirst(Effect.tap(cancelled, () => session.cancel())),
              Effect.exit,
              // A cancelled prompt never fails, whatever stopping it did to the turn.
              Effect.flatMap((exit) =>
                Effect.if(Deferred.isDone(cancelled), { onTrue: () => cancelled, onFalse: () => exit })
              )
            ),
          (cancelled) =>
            Effect.zipRight(
              feed.catchUp,
              Effect.sync(() => running.delete(cancelled))
            )
        )

      const setOption: EditorSession["setOption"] = (id, value) =>
        Effect.gen(function* () {
          if (typeof value !== "string" || (id !== "model" && id !== "permission")) {
            return yield* new RequestRefused({
              reason: "invalid",
              message: 'The options are "model" and "permission", as text.'
            })
          }
          if (id === "model") yield* session.setModel(value)
          else if (value !== session.permissions.preset) yield* session.setPermissions({ permission: value })
          yield* refresh
        }).pipe(
          Effect.catchTag(
            "ModelError",
            "InvalidPermission",
            ({ message }) => new RequestRefused({ reason: "invalid", message })
          )
        )

      const cancel = Effect.suspend(() =>
        running.size === 0
          ? Effect.asVoid(session.cancel())
          : Effect.forEach([...running], (each) => Deferred.succeed(each, "cancelled"), { discard: true })
      )
      const { id, workspace } = session
      return { id, workspace, options, replay: feed.replay, announce, prompt, cancel, setOption }
    }).pipe(Effect.provide(host))
  })
