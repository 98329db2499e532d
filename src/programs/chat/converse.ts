import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { clearInfo, exitInfo } from "../../layers/plugins/commands/leaving.js"
import { describeError } from "../../layers/shared/text/describeError.js"
import { parseCommand } from "../../services/Command.js"
import type { SessionHandle } from "../../services/Session.js"
import type { Setup } from "../cli/setup.js"
import { remember } from "./history.js"
import { type Answering, showRequests } from "./requests.js"
import { saidLine, type ChatView } from "./ChatView.js"
import { blank, type Line } from "./terminal/layout.js"
import type { Input, Terminal } from "./terminal/Terminal.js"

export type Ending = "clear" | "exit" | "interrupted"

export interface Conversation {
  readonly setup: Setup
  readonly session: SessionHandle
  readonly terminal: Terminal
  readonly view: ChatView
}

const errorLines = (error: unknown): Array<Line> => [{ text: `error: ${describeError(error)}`, style: "red" }, blank]

/** Takes the person's input until they leave this session. Turns and commands run meanwhile. */
export const converse = ({
  setup,
  session,
  terminal,
  view
}: Conversation): Effect.Effect<Ending, never, Answering | Scope.Scope> =>
  Effect.gen(function* () {
    const ended = yield* Deferred.make<Ending>()
    const commands = yield* FiberSet.make()
    // Before the commands are interrupted, which would cancel a turn that one of them started and that waits.
    yield* Effect.addFinalizer(() => session.close())
    terminal.show(view)
    const requests = yield* showRequests(terminal, view)
    const print = (lines: ReadonlyArray<Line>): void => {
      view.main.catchUp()
      terminal.print(lines)
    }

    // Acted on once the command is over and logged, since ending the session would interrupt it.
    let wanted: Ending | undefined
    for (const [info, ending] of [
      [clearInfo, "clear"],
      [exitInfo, "exit"]
    ] as const) {
      yield* Effect.ignore(
        session.registry.command({ ...info, handler: () => Effect.sync(() => void (wanted = ending)) })
      )
    }

    const runCommand = (line: string): Effect.Effect<void> =>
      Effect.sync(() => view.commands++).pipe(
        Effect.zipRight(session.command(line)),
        Effect.match({
          // A turn's failure is shown with its end.
          onFailure: (error) => print(error._tag === "ModelError" ? [] : errorLines(error)),
          onSuccess: ({ kind, text, turn }) =>
            print(kind !== "success" ? errorLines(text) : turn !== undefined || text === "" ? [] : [{ text }, blank])
        }),
        Effect.ensuring(Effect.sync(() => (view.commands--, terminal.refresh()))),
        Effect.tap(() => wanted && Deferred.succeed(ended, wanted))
      )

    const send = (text: string): Effect.Effect<void> =>
      (session.status === "running" ? session.steer(text) : session.followup(text)).pipe(
        Effect.catchAll((error) => Effect.sync(() => print(errorLines(error)))),
        Effect.zipRight(remember(setup, text))
      )

    const stop = requests.cancelAfter(Effect.all([session.cancel(), FiberSet.clear(commands)]))

    const handle = (input: Input): Effect.Effect<unknown, never, Scope.Scope> => {
      if (input.kind === "end") return Deferred.succeed(ended, "exit")
      // Forked, so that a second Ctrl-C is heard even while a tool is slow to stop.
      if (input.kind === "interrupt")
        return input.again ? Deferred.succeed(ended, "interrupted") : Effect.forkScoped(stop)
      const { text } = input
      if (text.trim() === "") return Effect.void
      print([saidLine(text.trimEnd())])
      if (parseCommand(text, session.commands) === undefined) return send(text)
      // Most commands are instant, and a line typed ahead should see what they did.
      return Effect.flatMap(FiberSet.run(commands, runCommand(text)), (fiber) =>
        Effect.timeoutOption(fiber.await, "200 millis")
      )
    }

    while (!(yield* Deferred.isDone(ended))) {
      const input = yield* Effect.raceFirst(terminal.inputs.take, Effect.as(Deferred.await(ended), undefined))
      if (input !== undefined) yield* handle(input)
    }
    return yield* Deferred.await(ended)
  })
