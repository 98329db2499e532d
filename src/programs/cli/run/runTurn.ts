import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { afterBackground } from "../../../layers/shared/background/afterBackground.js"
import { parseCommand } from "../../../services/Command.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { CommandResult } from "../../../services/Session.js"
import { exitCodeAfter, exitCodes } from "../exitCode.js"
import type { HostFlags, ResumeFlags } from "../flags.js"
import { hostLayer } from "../hostLayer.js"
import { deferring } from "../inbox/deferring.js"
import { describeQueue, describeWaiting } from "../inbox/describe.js"
import { noModelHelp } from "../models.js"
import { findTarget, openSession } from "../openSession.js"
import { printAside, printError, printLine } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { count, describeStop, describeUsage } from "../render/describe.js"
import { requireModel } from "../requireModel.js"
import { loadSetup } from "../setup.js"
import { follow } from "./follow.js"
import { readPrompt } from "./readPrompt.js"

type RunInput = HostFlags &
  ResumeFlags & {
    readonly json: boolean
    readonly stdin: boolean
    readonly defer: boolean
    readonly words: ReadonlyArray<string>
  }

/** A pipe gets the answer as it is; a terminal, with its control characters spelt out. */
const printAnswer = (text: string): Effect.Effect<void> =>
  process.stdout.isTTY ? printLine(text) : Effect.sync(() => void process.stdout.write(`${text}\n`))

export const conclude = Effect.fnUntraced(function* (id: string, { kind, text, turn }: CommandResult, json: boolean) {
  if (turn?.waiting !== undefined) {
    yield* printAside(`${describeWaiting(turn.waiting)}\nsession ${id}`, "yellow")
    return exitCodes.waiting
  }
  if (kind !== "success") {
    yield* printError(text)
    return kind === "blocked" ? exitCodes.stopped : exitCodes.failed
  }
  if (!json && text !== "") yield* printAnswer(text)
  if (turn === undefined) return exitCodes.done
  const stop = describeStop(turn)
  if (stop !== undefined) yield* printAside(stop, "yellow")
  if (!json) yield* printAside(`session ${id} · ${count(turn.steps, "step")} · ${describeUsage(turn.usage)}`, "dim")
  return exitCodeAfter(turn.stopReason)
})

export const runTurn: CliHandler<RunInput> = (input) =>
  Effect.gen(function* () {
    const setup = yield* loadSetup(input)
    const prompt = yield* readPrompt(input.words, input.stdin)
    const isCommand = parseCommand(prompt) !== undefined

    const [id, result] = yield* Effect.gen(function* () {
      const target = yield* findTarget(setup, input)
      if (target === undefined && !isCommand) yield* requireModel(setup)
      const startedAt = yield* Clock.currentTimeMillis
      const session = yield* openSession(setup, target)
      if (session.model === undefined && !isCommand) return yield* new ConfigError({ problem: noModelHelp })
      yield* follow(session, session.log.findLastIndex(({ time }) => time < startedAt) + 1, input.json)
      const earlier = yield* session.settled
      if (earlier?.waiting !== undefined && !isCommand) {
        yield* printAside("This prompt was not sent, since the session's last turn is not over.", "yellow")
        return [session.id, { kind: "success", text: "", turn: earlier }] as const
      }
      const left = describeQueue(session.queue.messages)
      if (left !== undefined && !isCommand) yield* printAside(left, "yellow")
      const done: CommandResult = yield* parseCommand(prompt, session.commands)
        ? session.command(prompt)
        : Effect.map(session.prompt(prompt), (turn) => ({ kind: "success" as const, text: turn.text, turn }))
      const last = done.kind === "success" && done.turn ? yield* afterBackground(session) : undefined
      return [session.id, last ? { ...done, text: last.text, turn: last } : done] as const
    }).pipe(Effect.scoped, Effect.provide(hostLayer(setup, input.defer ? { overrides: deferring } : {})))

    return yield* conclude(id, result, input.json)
  })
