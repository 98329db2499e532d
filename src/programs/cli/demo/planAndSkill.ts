import * as Effect from "effect/Effect"
import * as FakeQuestions from "../../../layers/requests/FakeQuestions.js"
import type { Todo } from "../../../services/Todos.js"
import type { Scene } from "./Scene.js"

const addEntry = { tool: "write", input: { file_path: "CHANGELOG.md", content: "## 1.1.0\n- Added: totals.\n" } }

const todos = (status: Todo["status"]): { tool: string; input: { todos: Array<Todo> } } => ({
  tool: "todo_write",
  input: { todos: [{ content: "Write the changelog entry", status }] }
})

export const planAndSkill: Scene = {
  title: "Plan first, follow a skill, then compact",
  play: Effect.fnUntraced(function* (stage) {
    yield* stage.write({
      ".agents/skills/release/SKILL.md":
        '---\ndescription: Use when: preparing a release\n---\nStart each changelog line with "Added:" or "Fixed:".\n'
    })
    const person = FakeQuestions.make(({ intent }) => intent?.approve)
    const session = yield* stage.open({
      overrides: person.layer,
      script: [
        { tool: "skill", input: { name: "release" } },
        addEntry,
        { tool: "exit_plan_mode", input: { plan: "Add a 1.1.0 entry to CHANGELOG.md." } },
        [todos("in_progress"), addEntry],
        todos("completed"),
        "CHANGELOG.md has the entry for 1.1.0.",
        "The user asked to prepare release 1.1.0. Its changelog entry is written."
      ]
    })
    yield* stage.say(
      "In plan mode a write is refused until the person accepts the plan. Here the person is scripted too."
    )
    yield* stage.ask(session, "/plan Prepare release 1.1.0.")
    const before = session.history.length
    yield* stage.ask(session, "/compact")
    yield* stage.say(`The model's ${before} messages are now ${session.history.length}: a summary, and the plan.`)
  })
}
