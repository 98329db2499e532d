import * as fs from "node:fs"
import * as Effect from "effect/Effect"
import type { Scene } from "./Scene.js"

export const undo: Scene = {
  title: "Undo a turn, and keep your own edit",
  needsSandbox: true,
  play: Effect.fnUntraced(function* (stage) {
    yield* stage.write({ "data.csv": "month,total\nMay,12\n", "notes.md": "Check the totals.\n" })
    const command = "rm data.csv && echo 'Tidied up.' >> notes.md"
    const session = yield* stage.open({
      script: [{ tool: "bash", input: { command, description: "Tidy up" } }, "I removed data.csv, which looked unused."]
    })
    yield* stage.ask(session, "Tidy this folder.")
    yield* stage.ask(session, "/diff")
    yield* stage.say("That file was needed. Meanwhile you have rewritten notes.md in your editor.")
    yield* stage.write({ "notes.md": "The totals are right.\n" })
    yield* stage.ask(session, "/undo")
    const text = (name: string): string => JSON.stringify(fs.readFileSync(`${stage.workspace}/${name}`, "utf8"))
    yield* stage.say(`data.csv holds ${text("data.csv")} again, and notes.md still holds ${text("notes.md")}.`)
  })
}
