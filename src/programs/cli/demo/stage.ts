import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as ScriptedModel from "../../../layers/models/ScriptedModel.js"
import { oneLine } from "../../../layers/shared/text/clip.js"
import type { ViewChange } from "../../../layers/shared/view/items.js"
import { SessionView } from "../../../layers/shared/view/SessionView.js"
import { parseCommand } from "../../../services/Command.js"
import { textOf } from "../../../services/Message.js"
import type { SessionHandle, TurnResult } from "../../../services/Session.js"
import { Sessions } from "../../../services/Sessions.js"
import { hostLayer } from "../hostLayer.js"
import { printLine } from "../output.js"
import { describeStop } from "../render/describe.js"
import { type StyledLine, progressOf } from "../render/progress.js"
import { loadSetup } from "../setup.js"
import type { Stage } from "./Scene.js"

const resultLines = 4

const linesOf = (change: ViewChange): ReadonlyArray<StyledLine> => {
  const result = change.item.kind === "call" ? change.item.result : undefined
  if (result === undefined) return [progressOf(change) ?? []].flat()
  const { content, isError, meta } = result
  const diff = typeof meta?.["diff"] === "string" ? meta["diff"].match(/^[+-](?![+-]{2} ).*/gm) : null
  const all = (diff ?? textOf(content).split("\n")).filter((line) => line.trim() !== "")
  const shown = all.length > resultLines ? [...all.slice(0, resultLines - 1), "…"] : all
  return shown.map((line) => ({ text: `    ${oneLine(line, 110)}`, style: isError ? "red" : "dim" }))
}

interface Ending {
  readonly text: string
  readonly turn?: TurnResult | undefined
}

const endingOf = (turn: TurnResult): Ending => ({ text: turn.text, turn })

const show = Effect.fnUntraced(function* (session: SessionHandle, work: Effect.Effect<Ending, unknown>) {
  const view = new SessionView(session.header, session.log)
  const { text, turn } = yield* work
  const changes = session.log.slice(view.nextSeq).flatMap((event) => view.apply(event))
  for (const line of changes.flatMap(linesOf)) yield* printLine(line.text, line.style)
  yield* printLine((turn && describeStop(turn)) ?? text)
})

const ask: Stage["ask"] = Effect.fnUntraced(function* (session, prompt) {
  yield* printLine(`> ${prompt}`, "bold")
  const isCommand = parseCommand(prompt) !== undefined
  yield* show(session, isCommand ? session.command(prompt) : Effect.map(session.prompt(prompt), endingOf))
})

const allow: Stage["allow"] = (session, requestId) =>
  show(session, Effect.map(session.answer(requestId, { outcome: "allowed-once" }), endingOf))

/** Nothing of the user's is read or written: no profile, key or session. The folders go with the scope. */
export const makeStage: Effect.Effect<Stage, never, Scope.Scope> = Effect.gen(function* () {
  const root = yield* Effect.acquireRelease(
    Effect.sync(() => fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bridle-demo-")))),
    (folder) => Effect.sync(() => fs.rmSync(folder, { recursive: true, force: true }))
  )
  const workspace = path.join(root, "project")
  const userHome = path.join(root, "home")
  for (const folder of [workspace, userHome]) fs.mkdirSync(folder)

  const host: Stage["host"] = ({ script, flags, ...extras }) =>
    Effect.flatMap(
      loadSetup({ ...flags, cwd: workspace }, { userHome, home: path.join(userHome, ".bridle") }),
      (setup) => Layer.build(hostLayer(setup, { ...extras, model: ScriptedModel.make(script) }))
    )

  return {
    workspace,
    userHome,
    write: (files) =>
      Effect.sync(() => {
        for (const [name, text] of Object.entries(files)) {
          const file = path.resolve(workspace, name)
          fs.mkdirSync(path.dirname(file), { recursive: true })
          fs.writeFileSync(file, text)
        }
      }),
    say: (text) => printLine(text, "green"),
    host,
    open: (cast) => Effect.flatMap(host(cast), (services) => Effect.provide(Sessions.open(), services)),
    ask,
    allow
  }
})
