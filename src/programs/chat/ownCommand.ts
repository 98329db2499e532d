import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { bashRequest, describeExit, runToEnd, withoutEscapes } from "../../layers/shared/process/commands.js"
import { outputBudget, TextWindow } from "../../layers/shared/text/TextWindow.js"
import { pluginMessage } from "../../services/Message.js"
import { Session, type SessionHandle } from "../../services/Session.js"
import { Settings } from "../../services/Settings.js"
import type { ShellError } from "../../services/Shell.js"
import { Workspace } from "../../services/Workspace.js"
import type { ChatView } from "./ChatView.js"
import { outputLines } from "./results.js"
import { blank, type Line } from "./terminal/layout.js"

/** The command in a line that starts with `!`. `![` starts an image in Markdown. */
export const ownCommandIn = (line: string): string | undefined => /^!(?!\[)\s*(\S[^]*)$/.exec(line)?.[1]?.trimEnd()

/** Runs a command that the person typed, with no sandbox. The model gets it and its output at its next step. */
export const runOwnCommand = (
  session: SessionHandle,
  view: ChatView,
  command: string
): Effect.Effect<void, ShellError, Workspace | Settings> =>
  Effect.gen(function* () {
    const confinement = {
      ...(yield* session.confinement),
      mode: "danger-full-access",
      network: "on",
      allowDomains: undefined
    } as const
    const request = yield* bashRequest(["-c", "--", command], session.workspace, confinement)
    const output = new TextWindow(outputBudget((yield* Settings).limits))
    const child = yield* (yield* Workspace).spawn(request)
    const live = { output: "" }
    const take = (text: string): void => {
      output.add(text)
      live.output = (live.output + text).slice(-4000)
    }
    const report = (ending: string, failed: boolean): Effect.Effect<void> =>
      Effect.suspend(() => {
        view.ownCommands.delete(live)
        const lines = outputLines(output.text()).map((text): Line => ({ text, fit: "none" }))
        view.print([...lines, ...(failed ? [{ text: `[${ending}]`, style: "red" } as const] : []), blank])
        const text = `The person ran a command of their own.\n$ ${command}\n${output.text().trimEnd()}\n[${ending}]`
        return Effect.catchAll(session.inject(pluginMessage("chat", text)), ({ message }) =>
          Effect.sync(() => view.print([{ text: `The model was not told: ${message}`, style: "yellow" }]))
        )
      })
    view.ownCommands.add(live)
    yield* Effect.onExit(runToEnd(child, { stdout: withoutEscapes(take), stderr: withoutEscapes(take) }), (exit) =>
      Exit.isSuccess(exit) ? report(describeExit(exit.value), exit.value.code !== 0) : report("stopped", true)
    )
  }).pipe(Effect.scoped, Effect.provideService(Session, session))
