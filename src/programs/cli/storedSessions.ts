import * as Effect from "effect/Effect"
import { oneLine } from "../../layers/shared/text/clip.js"
import { Sessions } from "../../services/Sessions.js"
import type { SessionSummary, StoreError } from "../../services/SessionStore.js"
import * as Host from "../host/Host.js"
import { type DatabaseFlags, databaseLayer, databaseUrl } from "./database.js"
import type { HostFlags } from "./flags.js"
import { storageLayer } from "./hostLayer.js"
import { findSession } from "./openSession.js"
import { printAside, printJson, printLine, printTable } from "./output.js"
import type { CliHandler } from "./parsing/command.js"
import { transcriptOf } from "./render/transcript.js"
import { loadSetup, type Setup } from "./setup.js"
import { workspaceOf } from "../../services/workspaceMoves.js"
import { listedWorkspace } from "./movedSessions.js"

type SessionsInput<More> = Partial<HostFlags> & DatabaseFlags & Readonly<More>

export const withSessions = <E>(
  input: Partial<HostFlags> & DatabaseFlags,
  use: (setup: Setup) => Effect.Effect<void, E, Host.Services>
): Effect.Effect<void, unknown> =>
  Effect.flatMap(loadSetup(input), (setup) => {
    const url = databaseUrl(input)
    return Effect.provide(
      use(setup),
      url ? Host.layer({ home: setup.home, overrides: databaseLayer(url) }) : storageLayer(setup)
    )
  })

const isoTime = (time: number): string => new Date(time).toISOString()

type ListedSession = SessionSummary & { readonly workspace: string | undefined }

const listIn = (
  only: string | undefined,
  subagents: boolean
): Effect.Effect<Array<ListedSession>, StoreError, Sessions> =>
  Sessions.list({ subagents }).pipe(
    Effect.flatMap(
      Effect.forEach((each) => Effect.map(listedWorkspace(each), (workspace) => ({ ...each, workspace })))
    ),
    Effect.map((all) => all.filter(({ workspace }) => only === undefined || workspace === only))
  )

const toJson = ({ id, title, workspace, updatedAt, header, damaged, excerpt }: ListedSession): object => ({
  id,
  title,
  workspace,
  origin: header?.origin,
  parentSession: header?.parentSession,
  createdAt: header && isoTime(header.createdAt),
  updatedAt: isoTime(updatedAt),
  damaged,
  excerpt
})

const toRow = ({ id, title = "", updatedAt, workspace, damaged }: ListedSession): Array<string> => [
  id,
  isoTime(updatedAt).slice(0, 16).replace("T", " "),
  workspace ?? "",
  damaged === undefined ? oneLine(title, 60) : `damaged: ${damaged}`
]

export const list: CliHandler<SessionsInput<{ json: boolean; subagents: boolean }>> = (input) =>
  withSessions(input, ({ workspace }) =>
    Effect.flatMap(listIn(input.cwd && workspace, input.subagents), (found) => {
      if (input.json) return printJson(found.map(toJson))
      if (found.length === 0) return printAside('There are no sessions yet. Start one with "bridle" or "bridle run".')
      return printTable(["ID", "UPDATED (UTC)", "WORKSPACE", "TITLE"], found.map(toRow))
    })
  )

export const search: CliHandler<
  SessionsInput<{ query: string; origin?: string | undefined; json: boolean; subagents: boolean }>
> = (input) =>
  withSessions(input, ({ workspace }) =>
    Effect.gen(function* () {
      const { query: text, origin, subagents } = input
      const matches = yield* Sessions.list({ text, origin, subagents, workspace: input.cwd && workspace })
      const found = matches.map((each) => ({ ...each, workspace: each.workspace }))
      if (input.json) return yield* printJson(found.map(toJson))
      if (found.length === 0) return yield* printAside("No session has all of these words.")
      yield* printTable(
        ["ID", "UPDATED (UTC)", "WORKSPACE", "TITLE", "MATCH"],
        found.map((each) => [...toRow(each), oneLine(each.excerpt ?? "", 80)])
      )
    })
  )

export const show: CliHandler<SessionsInput<{ id: string; json: boolean }>> = (input) =>
  withSessions(input, () =>
    Effect.gen(function* () {
      const { header, events } = yield* Sessions.read((yield* findSession(input.id)).id)
      if (input.json) return yield* Effect.forEach(events, printJson, { discard: true })
      yield* printLine(
        `session ${header.id} · ${workspaceOf({ header, events })} · ${isoTime(header.createdAt)}`,
        "dim"
      )
      for (const { text, style } of transcriptOf({ header, events })) yield* printLine(text, style)
    })
  )

export const remove: CliHandler<SessionsInput<{ id: string }>> = (input) =>
  withSessions(input, () =>
    Effect.flatMap(findSession(input.id), ({ id }) =>
      Effect.zipRight(Sessions.delete(id), printAside(`Deleted ${id}.`))
    )
  )
