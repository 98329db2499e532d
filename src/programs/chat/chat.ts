import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import type { Notice } from "../../services/Notices.js"
import type { SessionHandle } from "../../services/Session.js"
import { is } from "../../services/SessionEvent.js"
import { Sessions } from "../../services/Sessions.js"
import { exitCodes } from "../cli/exitCode.js"
import type { HostFlags, ResumeFlags } from "../cli/flags.js"
import { hostLayer } from "../cli/hostLayer.js"
import { noModelHelp } from "../cli/models.js"
import { findTarget, openSession } from "../cli/openSession.js"
import type { Handler } from "../cli/parsing/command.js"
import { requireModel } from "../cli/requireModel.js"
import { loadSetup, type Setup } from "../cli/setup.js"
import { converse, type Ending } from "./converse.js"
import { loadHistory } from "./history.js"
import { offerQueue } from "./queueDialog.js"
import { inbox, parkQuestions } from "./requests.js"
import { ChatView } from "./ChatView.js"
import { offerTakeOver } from "./takeOverDialog.js"
import { Terminal } from "./terminal/Terminal.js"
import { offerTrust } from "./trustDialog.js"

const needsTerminal = 'Chat needs a terminal. For a script or a pipe, use: bridle run "PROMPT"'

/** What the person chose in this session carries over `/clear`. Grants do not: they were for that session. */
const carriedOver = (setup: Setup, { model, preset, permissions, log }: SessionHandle): Setup => {
  const { sandbox, approval, network, rules } = permissions
  const permission = permissions.preset === "custom" ? undefined : permissions.preset
  const [ask, deny] = [rules.flatMap((set) => set.ask ?? []), rules.flatMap((set) => set.deny ?? [])]
  const wasAsked = log.some((event) => is(event, "approval/asked") && event.data.escalation?.git === true)
  const git = permissions.git === "write" && wasAsked ? setup.flags.git : (permissions.git ?? "read")
  const granted = log.flatMap((event) => (is(event, "approval/asked") ? (event.data.escalation?.host ?? []) : []))
  const allowDomains = permissions.allowDomains?.filter((entry) => !granted.includes(entry))
  return {
    ...setup,
    allowDomains,
    flags: { ...setup.flags, model, preset, permission, sandbox, approval, network, git, ask, deny }
  }
}

/** Opened and left at once. Kept, it would be what `--continue` goes on with. */
const isUnused = ({ turn, log }: SessionHandle): boolean =>
  turn === 0 && !log.some((event) => is(event, "command/run") && !["clear", "exit"].includes(event.data.name))

/** The host, with the person at this terminal as its answerer. */
const chatOn = (terminal: Terminal, first: Setup, flags: ResumeFlags): Effect.Effect<number, unknown> => {
  let view: ChatView | undefined
  const afterLog = <A, E>(show: () => Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.suspend(() => (view?.main.catchUp(), show()))

  const onNotice = ({ level, text }: Notice): Effect.Effect<void> =>
    afterLog(() =>
      Effect.sync(() =>
        terminal.print([level === "warning" ? { text: `warning: ${text}`, style: "yellow" } : { text, style: "dim" }])
      )
    )

  const holdSession = Effect.fnUntraced(function* (setup: Setup, target: string | undefined) {
    const session = yield* openSession(setup, target, { cleared: view !== undefined })
    if (session.model === undefined) return yield* new ConfigError({ problem: noModelHelp })
    view = yield* ChatView.make(session, terminal)
    const stays = yield* offerQueue(session, terminal)
    const ending: Ending = stays ? yield* converse({ setup, session, terminal, view }) : "interrupted"
    terminal.show(undefined)
    if (ending !== "clear") terminal.release()
    yield* session.close(ending === "clear" ? "clear" : "exit")
    view.main.catchUp()
    if (target === undefined && isUnused(session)) yield* Sessions.delete(session.id)
    else
      terminal.print([{ text: `To go on with this session: bridle --resume ${session.id.slice(0, 8)}`, style: "dim" }])
    return { session, ending }
  }, Effect.scoped)

  return Effect.gen(function* () {
    yield* parkQuestions
    const target = yield* findTarget(first, flags)
    if (target === undefined) yield* requireModel(first)
    let last = yield* holdSession(first, target)
    while (last.ending === "clear") {
      last = yield* holdSession(carriedOver({ ...first, workspace: last.session.workspace }, last.session), undefined)
    }
    return last.ending === "interrupted" ? exitCodes.interrupted : exitCodes.done
  }).pipe(Effect.scoped, Effect.provide(hostLayer(first, { overrides: inbox, onNotice, subagentApproval: "ask" })))
}

export const chat: Handler<HostFlags & ResumeFlags> = (input) =>
  Effect.gen(function* () {
    const setup = yield* loadSetup(input)
    if (!process.stdin.isTTY || !process.stdout.isTTY) {
      return yield* new ConfigError({ problem: setup.model === undefined ? noModelHelp : needsTerminal })
    }
    const terminal = yield* Terminal.make(yield* loadHistory(setup))
    const takeOver = yield* offerTakeOver(setup, terminal)
    const chosen = takeOver === "written" ? yield* loadSetup(input) : setup
    if (takeOver === "left" || !(yield* offerTrust(chosen, terminal))) return exitCodes.interrupted
    return yield* chatOn(terminal, chosen, input)
  })
