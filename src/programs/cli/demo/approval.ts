import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as FakeApproval from "../../../layers/requests/FakeApproval.js"
import * as FakeQuestions from "../../../layers/requests/FakeQuestions.js"
import { Sessions } from "../../../services/Sessions.js"
import { count } from "../render/describe.js"
import type { Scene } from "./Scene.js"

const write = (file_path: string, content: string): { tool: string; input: Record<string, string> } => ({
  tool: "write",
  input: { file_path, content }
})

const question = {
  id: "version",
  question: "Which version is this?",
  options: [{ label: "1.1.0" }, { label: "2.0.0" }]
}

export const approval: Scene = {
  title: "Ask the person",
  play: Effect.fnUntraced(function* (stage) {
    const person = FakeApproval.make(({ arguments: { file_path } }) =>
      file_path === "CHANGELOG.md"
        ? { outcome: "allowed-once", grant: true }
        : { outcome: "rejected", feedback: "Release notes go in CHANGELOG.md." }
    )
    const services = yield* stage.host({
      flags: { ask: ["write"] },
      overrides: Layer.merge(person.layer, FakeQuestions.make("1.1.0").layer),
      script: [
        { tool: "ask_user_question", input: { questions: [question] } },
        write("NOTES.txt", "1.1.0: totals add up.\n"),
        write("CHANGELOG.md", "1.1.0: totals add up.\n"),
        "The notes are in CHANGELOG.md.",
        { tool: "subagent", input: { description: "Announce the release", prompt: "Write NEWS.md." } },
        write("NEWS.md", "1.1.0 is out.\n"),
        "NEWS.md needs approval, which I cannot ask for.",
        "The subagent could not write NEWS.md."
      ]
    })
    const session = yield* Effect.provide(Sessions.open(), services)
    yield* stage.say("With --ask write, every write needs approval. The person's answers are scripted too.")
    yield* stage.ask(session, "Write the release notes.")
    yield* stage.say(`Granted for this session, and no more: ${session.permissions.grants.join(", ")}.`)
    const before = person.requests.length
    yield* stage.ask(session, "Have a subagent announce it.")
    yield* stage.say(
      `A subagent has its parent's rules, and can ask nobody: ${count(person.requests.length - before, "request")} reached the person.`
    )
  })
}
