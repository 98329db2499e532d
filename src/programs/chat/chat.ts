import * as Cause from "effect/Cause"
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
import type { CliHandler } from "../cli/parsing/command.js"
import { looksLikeCommand } from "../cli/parsing/normalise.js"
import { requireModel } from "../cli/requireModel.js"
import { loadSetup, type Setup } from "../cli/setup.js"
import { withoutLogs } from "../cli/withoutLogs.js"
import type { Ending } from "./commands.js"
import { converse, errorLines } from "./converse.js"
import { chooseModel } from "./firstRun.js"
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

/** A session that `/resume` opens keeps its own model, preset and folder. Flags that set permissions still hold. */
const asStored = (setup: Setup): Setup => ({
  ...setup,
  flags: { ...setup.flags, model: undefined, preset: undefined, cwd: undefined }
})

const lacksModel = (error: unknown): boolean => error instanceof ConfigError && error.problem === noModelHelp

/** Whether the person left without doing anything. If such a session were kept, `--continue` would choose it. */
const isUnused = ({ turn, log }: SessionHandle): boolean =>
  turn === 0 && !log.some((event) => is(event, "command/run") && !["clear", "exit", "resume"].includes(event.data.name))

/** The host, with the person at this terminal as its answerer. */
const chatOn = (
  terminal: Terminal,
  first: Setup,
  flags: ResumeFlags,
  prompt: string | undefined
): Effect.Effect<number, unknown> => {
  let view: ChatView | undefined
  let opening = prompt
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
    const ending: Ending = stays ? yield* converse({ setup, session, terminal, view, opening }) : "interrupted"
    opening = undefined
    terminal.show(undefined)
    if (ending === "exit" || ending === "interrupted") terminal.release()
    yield* session.close(ending === "clear" ? "clear" : "exit")
    view.main.catchUp()
    const isKept = target !== undefined || !isUnused(session)
    if (!isKept) yield* Sessions.delete(session.id)
    else
      terminal.print([{ text: `To go on with this session: bridle --resume ${session.id.slice(0, 8)}`, style: "dim" }])
    return { session, ending, isKept }
  }, Effect.scoped)

  return Effect.gen(function* () {
    yield* parkQuestions
    const target = yield* findTarget(first, flags)
    if (target === undefined) yield* requireModel(first)
    const isTrusted = first.trusts(first.workspace)
    let wasTrusted = yield* isTrusted
    let last = yield* holdSession(first, target)
    while (last.ending !== "exit" && last.ending !== "interrupted") {
      const { session, ending, isKept } = last
      // If a trusted file has changed, the next session would start without the workspace's hooks and deny rules.
      if (wasTrusted && !(yield* isTrusted) && !(yield* offerTrust(first, terminal))) return exitCodes.interrupted
      wasTrusted = yield* isTrusted
      const afresh = holdSession(carriedOver({ ...first, workspace: session.workspace }, session), undefined)
      // If the session cannot be resumed, for example because another process has it, go back to the last one.
      const goBack = (error: unknown): typeof afresh => {
        terminal.print(errorLines(error))
        return isKept ? holdSession(asStored(first), session.id) : afresh
      }
      last = yield* ending === "clear" ? afresh : Effect.catchAll(holdSession(asStored(first), ending.resume), goBack)
    }
    return last.ending === "interrupted" ? exitCodes.interrupted : exitCodes.done
  }).pipe(Effect.scoped, Effect.provide(hostLayer(first, { overrides: inbox, onNotice, subagentApproval: "ask" })))
}

export const chat: CliHandler<HostFlags & ResumeFlags & { readonly words: ReadonlyArray<string> }> = (input) =>
  Effect.gen(function* () {
    const [word] = input.words
    if (word !== undefined && looksLikeCommand(word)) {
      const problem = `Unexpected argument "${word}". A command comes before its options, and a prompt goes in quotes.`
      return yield* new ConfigError({ problem })
    }
    const prompt = input.words.join(" ")
    const setup = yield* loadSetup(input)
    if (!process.stdin.isTTY || !process.stdout.isTTY) {
      return yield* new ConfigError({ problem: setup.model === undefined ? noModelHelp : needsTerminal })
    }
    // The transcript says why a turn failed. A defect is still logged, since its stack is shown nowhere else.
    yield* withoutLogs(({ message, cause }) => String(message) === "turn failed" && !Cause.isDie(cause))
    const terminal = yield* Terminal.make(yield* loadHistory(setup))
    const takeOver = yield* offerTakeOver(setup, terminal)
    const chosen = takeOver === "written" ? yield* loadSetup(input) : setup
    if (takeOver === "left" || !(yield* offerTrust(chosen, terminal))) return exitCodes.interrupted
    // Only the host knows whether the preset or the stored session names a model.
    return yield* Effect.catchIf(chatOn(terminal, chosen, input, prompt), lacksModel, () =>
      Effect.if(chooseModel(chosen, terminal), {
        onTrue: () => Effect.flatMap(loadSetup(input), (saved) => chatOn(terminal, saved, input, prompt)),
        onFalse: () => new ConfigError({ problem: noModelHelp })
      })
    )
  })
