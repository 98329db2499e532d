import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { describeError } from "../../layers/shared/text/describeError.js"
import { parseCommand } from "../../services/Command.js"
import type { Jobs } from "../../services/Jobs.js"
import { userMessage } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import type { Settings } from "../../services/Settings.js"
import type { Workspace } from "../../services/Workspace.js"
import { offeredModels } from "../cli/offeredModels.js"
import type { Setup } from "../cli/setup.js"
import { withAttachments } from "./attach.js"
import { saidLine } from "./banner.js"
import type { ChatView } from "./ChatView.js"
import { type Ending, registerCommands } from "./commands.js"
import { diffLines } from "./diffLines.js"
import { editOutside } from "./externalEditor.js"
import { remember } from "./history.js"
import { ownCommandIn, runOwnCommand } from "./ownCommand.js"
import { type RequestServices, showRequests } from "./requests.js"
import { expandResult } from "./results.js"
import { blank, type Line } from "./terminal/layout.js"
import type { TerminalInput, Terminal } from "./terminal/Terminal.js"

export interface OpenChat {
  readonly setup: Setup
  readonly session: SessionHandle
  readonly terminal: Terminal
  readonly view: ChatView
  /** From the command line. */
  readonly opening?: string | undefined
}

type ChatServices = RequestServices | Jobs | Settings | Workspace | Scope.Scope

export const errorLines = (error: unknown): Array<Line> => [
  { text: `error: ${describeError(error)}`, style: "red" },
  blank
]

const replyLines = (text: string): Array<Line> =>
  text === "" ? [] : [...(/^@@ -\d/m.test(text) ? diffLines(text, { fit: "none" }) : [{ text }]), blank]

const pickModel = (setup: Setup, terminal: Terminal, current: string | undefined): Effect.Effect<string | undefined> =>
  Effect.flatMap(offeredModels(setup, current), (names) => {
    const choices = names.map((name) => ({
      value: name,
      label: name,
      description: name === current ? "in use" : undefined
    }))
    return terminal.dialog((dialog) => dialog.read([], "Model: ", { choices, orTyped: true }))
  })

/** Takes the person's input until they leave this session. Turns and commands run meanwhile. */
export const converse = ({
  setup,
  session,
  terminal,
  view,
  opening
}: OpenChat): Effect.Effect<Ending, never, ChatServices> =>
  Effect.gen(function* () {
    const ended = yield* Deferred.make<Ending>()
    const working = yield* FiberSet.make()
    const inOrder = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const oneWriter = (yield* Effect.makeSemaphore(1)).withPermits(1)
    // Close the session before commands are interrupted, or a waiting turn that a command started would be cancelled.
    yield* Effect.addFinalizer(() => session.close())
    // Acted on once the command is over and logged, since ending the session would interrupt it.
    let wanted: Ending | undefined
    yield* registerCommands(session, terminal, (ending) => void (wanted = ending))
    terminal.show(view)
    const requests = yield* showRequests(terminal, view)

    const report = (error: unknown): Effect.Effect<void> => Effect.sync(() => view.print(errorLines(error)))

    /** Forks the work and waits for it briefly. Most work is instant, and a line typed ahead should see its effect. */
    const start = (work: Effect.Effect<unknown, unknown, ChatServices>): Effect.Effect<unknown, never, ChatServices> =>
      Effect.flatMap(
        FiberSet.run(working, view.whileBusy(work.pipe(Effect.catchAll(report), Effect.catchAllDefect(report)))),
        (fiber) => Effect.timeoutOption(fiber.await, "200 millis")
      )

    const isModelQuery = (line: string): boolean =>
      line.trim() === "/model" &&
      session.commands.some(({ name, hint }) => name === "model" && hint === "[provider/name]")

    const runCommand = (line: string): Effect.Effect<unknown, unknown> =>
      Effect.gen(function* () {
        const picked = isModelQuery(line) ? yield* pickModel(setup, terminal, session.model) : undefined
        const { kind, text, turn } = yield* session.command(picked === undefined ? line : `/model ${picked}`)
        view.print(kind !== "success" ? errorLines(text) : turn === undefined ? replyLines(text) : [])
        if (wanted !== undefined) yield* Deferred.succeed(ended, wanted)
        // A turn's failure is shown with its end.
      }).pipe(Effect.catchTag("ModelError", () => Effect.void))

    const warn = (text: string): Effect.Effect<void> => Effect.sync(() => view.print([{ text, style: "yellow" }]))

    const send = (text: string): Effect.Effect<void, unknown, Workspace> =>
      withAttachments(session, text, setup.userHome).pipe(
        Effect.map(userMessage),
        Effect.flatMap((message) =>
          session.status === "running" ? session.steer(message) : session.followup(message)
        ),
        inOrder,
        // This also warns if Esc is pressed while the message waits behind one of the person's commands.
        Effect.onError(() => warn("Not sent. Up brings it back.")),
        Effect.ensuring(oneWriter(remember(setup, text)))
      )

    const runOwn = (command: string): Effect.Effect<void, unknown, ChatServices> => {
      let hasBegun = false
      return Effect.suspend(() => ((hasBegun = true), runOwnCommand(session, view, command))).pipe(
        inOrder,
        Effect.onInterrupt(() => (hasBegun ? Effect.void : warn(`Not run: ${command}`)))
      )
    }

    const say = (text: string, command: string | undefined): Effect.Effect<unknown, never, ChatServices> => {
      if (text.trim() === "") return Effect.void
      view.print([saidLine(text.trimEnd())])
      if (command !== undefined) return start(runOwn(command))
      return start(parseCommand(text, session.commands) === undefined ? send(text) : runCommand(text))
    }

    // All at once. If they ended one by one, each would let the next begin.
    const stopWork = Effect.suspend(() => Fiber.interruptAll([...working]))
    const stop = requests.cancelAfter(Effect.all([session.cancel(), stopWork], { concurrency: 2 }))

    const handle = (input: TerminalInput): Effect.Effect<unknown, never, ChatServices> => {
      switch (input.kind) {
        case "line":
          return say(input.text, ownCommandIn(input.text))
        case "interrupt":
          // Forked, so that a second Ctrl-C is heard even while a tool is slow to stop.
          return input.again ? Deferred.succeed(ended, "interrupted") : Effect.forkScoped(stop)
        case "expand":
          return Effect.forkScoped(expandResult(terminal, view.results))
        case "edit":
          return Effect.forkScoped(Effect.catchAll(editOutside(terminal), report))
        default:
          return Deferred.succeed(ended, "exit")
      }
    }

    // The opening prompt may be anyone's text, such as an issue's, so a `!` in it runs nothing.
    if (opening !== undefined) yield* say(opening, undefined)
    while (!(yield* Deferred.isDone(ended))) {
      const input = yield* Effect.raceFirst(terminal.inputs.take, Effect.as(Deferred.await(ended), undefined))
      if (input !== undefined) yield* handle(input)
    }
    return yield* Deferred.await(ended)
  })
