import * as path from "node:path"
import type * as Acp from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { ConfigError } from "../../services/ConfigError.js"
import { Sessions } from "../../services/Sessions.js"
import type { HostFlags } from "../cli/flags.js"
import { storageLayer } from "../cli/hostLayer.js"
import { listedWorkspace } from "../cli/movedSessions.js"
import { printNotice } from "../cli/output.js"
import { existingFolder } from "../cli/paths.js"
import { loadSetup, type Setup } from "../cli/setup.js"
import { serve } from "./connection.js"
import { type AcpAgent, type EditorClient, RequestRefused } from "./EditorClient.js"
import { type EditorSession, openEditorSession } from "./EditorSession.js"

const pageSize = 100

const folderOf = (cwd: string): Effect.Effect<string, ConfigError> =>
  path.isAbsolute(cwd)
    ? existingFolder(cwd, "cwd")
    : new ConfigError({ field: "cwd", problem: `${cwd} is not an absolute path.` })

const listSessions = (
  setup: Setup,
  { cwd, cursor }: Acp.ListSessionsRequest
): Effect.Effect<Acp.ListSessionsResponse, unknown> =>
  Effect.gen(function* () {
    if (!/^\d{1,9}$/.test(cursor ?? "0"))
      return yield* new RequestRefused({ reason: "invalid", message: "That is no cursor." })
    const offset = Number(cursor ?? 0)
    const workspace = cwd ? yield* Effect.orElseSucceed(folderOf(cwd), () => cwd) : undefined
    const page = yield* Sessions.list({ workspace, offset, limit: pageSize + 1 })
    const sessions: Array<Acp.SessionInfo> = []
    for (const summary of page.slice(0, pageSize)) {
      const { id: sessionId, title = null, updatedAt, damaged } = summary
      // The editor may know the folder by a link's name.
      const folder = cwd ?? (yield* listedWorkspace(summary))
      if (folder === undefined || damaged !== undefined) continue
      sessions.push({ sessionId, cwd: folder, title, updatedAt: new Date(updatedAt).toISOString() })
    }
    return { sessions, nextCursor: page.length > pageSize ? String(offset + pageSize) : null }
  }).pipe(Effect.provide(storageLayer(setup)))

const makeAgent = (flags: HostFlags, first: Setup, editor: EditorClient): Effect.Effect<AcpAgent, never, Scope.Scope> =>
  Effect.gen(function* () {
    const all = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel)
    const open = new Map<string, EditorSession & { readonly close: Effect.Effect<void> }>()
    const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)

    const withSession = <A, E>(
      id: string,
      use: (session: EditorSession & { readonly close: Effect.Effect<void> }) => Effect.Effect<A, E>
    ): Effect.Effect<A, E | RequestRefused> => {
      const session = open.get(id)
      return session
        ? use(session)
        : new RequestRefused({ reason: "not-found", message: `Session "${id}" is not open.` })
    }

    const start = Effect.fnUntraced(function* (
      { cwd, mcpServers = [] }: Pick<Acp.ResumeSessionRequest, "cwd" | "mcpServers">,
      target?: string
    ) {
      const setup = yield* loadSetup({ ...flags, cwd: yield* folderOf(cwd) })
      const before = open.get(target ?? "")
      if (before !== undefined && before.workspace !== setup.workspace) {
        return yield* new RequestRefused({
          reason: "invalid",
          message: `Session ${before.id} works in ${before.workspace}.`
        })
      }
      if (before !== undefined) yield* before.close
      const scope = yield* Scope.fork(all, ExecutionStrategy.sequential)
      const session = yield* openEditorSession(editor, setup, mcpServers, target).pipe(
        Scope.extend(scope),
        Effect.onError(() => Scope.close(scope, Exit.void))
      )
      const forget = Effect.sync(() => open.delete(session.id))
      const close = Effect.all([forget, session.cancel, Scope.close(scope, Exit.void)], { discard: true })
      open.set(session.id, { ...session, close: Effect.uninterruptible(close) })
      return session
    }, oneAtATime)

    return {
      newSession: (request) => Effect.map(start(request), ({ id, options }) => ({ sessionId: id, ...options() })),
      load: (request) =>
        Effect.flatMap(start(request, request.sessionId), ({ replay, options }) => Effect.map(replay, options)),
      resume: (request) => Effect.map(start(request, request.sessionId), ({ options }) => options()),
      list: (request) => listSessions(first, request),
      close: ({ sessionId }) => withSession(sessionId, ({ close }) => Effect.as(oneAtATime(close), {})),
      prompt: ({ sessionId, prompt }) =>
        withSession(sessionId, (session) => Effect.map(session.prompt(prompt), (stopReason) => ({ stopReason }))),
      cancel: ({ sessionId }) => open.get(sessionId)?.cancel ?? Effect.void,
      setOption: ({ sessionId, configId, value }) =>
        withSession(sessionId, ({ setOption, options }) =>
          Effect.map(setOption(configId, value), () => ({ configOptions: options().configOptions }))
        ),
      setMode: ({ sessionId, modeId }) =>
        withSession(sessionId, ({ setOption }) => Effect.as(setOption("permission", modeId), {})),
      announce: (sessionId) => open.get(sessionId)?.announce ?? Effect.void
    }
  })

export const acp = (flags: HostFlags): Effect.Effect<void, unknown, Scope.Scope> =>
  Effect.gen(function* () {
    const setup = yield* loadSetup(flags)
    if (flags.cwd !== undefined) {
      yield* printNotice({ level: "warning", text: "--cwd is not used: the editor names each session's folder." })
    }
    if (process.stdin.isTTY) {
      yield* printNotice({ level: "info", text: 'This command is for an editor to start. To chat, run "bridle".' })
    }
    yield* serve((editor) => makeAgent(flags, setup, editor))
  })
