// The commands that only the chat has.
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { clearInfo, exitInfo } from "../../layers/plugins/commands/leaving.js"
import { table } from "../../layers/plugins/commands/table.js"
import { oneLine } from "../../layers/shared/text/clip.js"
import type { Command } from "../../services/Command.js"
import { Jobs } from "../../services/Jobs.js"
import { Session, type SessionHandle } from "../../services/Session.js"
import { Sessions } from "../../services/Sessions.js"
import { checkFolder } from "../cli/movedSessions.js"
import { findSession } from "../cli/openSession.js"
import type { Terminal } from "./terminal/Terminal.js"

/** How the person left a session. */
export type Ending = "clear" | "exit" | "interrupted" | { readonly resume: string }

const initPrompt =
  "Draft an AGENTS.md at the root of this workspace, for coding agents that are new to it. First read the README, the " +
  "build and CI files, and any AGENTS.md, CLAUDE.md or editor rules. Say how to build, lint and test (one test too), " +
  "how the code is laid out, and the conventions that a newcomer would miss. Give only what you saw in the files, in " +
  "under 60 lines. If there is an AGENTS.md already, keep what it says, and only add to it or correct it."

const init: Command = {
  name: "init",
  description: "Draft an AGENTS.md for this workspace.",
  hint: "[what to stress]",
  handler: (wishes) => Effect.succeed({ prompt: `${initPrompt}\n\n${wishes}`.trim() })
}

const jobs: Command<Jobs | Session> = {
  name: "jobs",
  description: "List the background jobs, or end one.",
  hint: "[kill ID]",
  handler: (args) =>
    Effect.gen(function* () {
      const service = yield* Jobs
      const [, id] = /^kill\s+(\S+)$/.exec(args) ?? []
      if (args !== "" && id === undefined) return yield* Effect.fail("Use /jobs, or /jobs kill ID.")
      const listed = id === undefined ? yield* service.list : [yield* service.kill(id, "the person ended it")]
      const rows = listed.map((job) =>
        [job.id, job.detail ? `${job.status} (${job.detail})` : job.status, oneLine(job.label, 200)].join("  ")
      )
      return rows.join("\n") || "There are no background jobs."
    })
}

const keys: Command = {
  name: "keys",
  description: "List the keys.",
  handler: () =>
    Effect.succeed(
      table([
        ["Enter", "Send. During a turn, steer."],
        ["Ctrl-J, Shift-Enter", "Start a new line."],
        ["Up, Down, Ctrl-R", "Recall or search earlier prompts."],
        ["Ctrl-G", "Edit the prompt in $EDITOR."],
        ["Ctrl-O", "Show all of a call's result."],
        ["@path", "Attach a file or an image."],
        ["!command", "Run your own command, with no sandbox."],
        ["Esc", "Stop the turn."],
        ["Ctrl-D", "Leave."]
      ])
    )
}

const when = (time: number): string => new Date(time).toLocaleString("sv").slice(0, 16)

const resume = (terminal: Terminal, leave: (ending: Ending) => void): Command<Sessions | Session> => ({
  name: "resume",
  description: "Go on with another session.",
  hint: "[id]",
  handler: (given) =>
    Effect.gen(function* () {
      const { id: current, workspace } = yield* Session
      let id: string | undefined = given
      if (id === "") {
        const choices = (yield* Sessions.list({ workspace }))
          .filter((each) => each.id !== current && each.header !== undefined && each.header.origin === undefined)
          .map((each) => ({ value: each.id, label: each.title ?? "(no prompt)", description: when(each.updatedAt) }))
        if (choices.length === 0) return "This workspace has no other session."
        id = yield* terminal.dialog((dialog) => dialog.read([], "Resume: ", { choices }))
      }
      if (id === undefined) return undefined
      const found = yield* Effect.tap(findSession(id), (summary) => checkFolder(summary, undefined))
      return found.id === current ? "That is this session." : leave({ resume: found.id })
    })
})

/** `leave` is told when a command asks to leave the session. */
export const registerCommands = (
  session: SessionHandle,
  terminal: Terminal,
  leave: (ending: Ending) => void
): Effect.Effect<void, never, Jobs | Sessions | Scope.Scope> =>
  Effect.gen(function* () {
    const isFree = ({ name }: { readonly name: string }): boolean => !session.commands.some((own) => own.name === name)
    const commands: ReadonlyArray<Command<Jobs | Sessions | Session>> = [
      { ...clearInfo, handler: () => Effect.sync(() => leave("clear")) },
      { ...exitInfo, handler: () => Effect.sync(() => leave("exit")) },
      ...[init, jobs, keys, resume(terminal, leave)].filter(isFree)
    ]
    for (const command of commands) yield* Effect.ignore(session.registry.command(command))
  })
