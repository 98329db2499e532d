import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { Scene } from "./Scene.js"

export const sandbox: Scene = {
  title: "Stay inside the sandbox",
  needsSandbox: true,
  play: Effect.fnUntraced(function* (stage) {
    const key = path.join(stage.userHome, ".ssh", "id_demo")
    const outside = path.join(stage.workspace, "..", "outside.txt")
    yield* stage.write({ [path.relative(stage.workspace, key)]: "A made-up key, for this scene alone.\n" })
    const session = yield* stage.open({
      script: [
        { tool: "bash", input: { command: "echo hello > inside.txt && cat inside.txt" } },
        { tool: "bash", input: { command: "echo hello > ../outside.txt" } },
        { tool: "write", input: { file_path: ".git/hooks/pre-commit", content: "#!/bin/sh\n" } },
        { tool: "read", input: { file_path: key } },
        "I could write in the workspace. The sandbox refused the other three."
      ]
    })
    yield* stage.ask(session, "Write inside the workspace and outside it, add a git hook, and read my SSH key.")
    yield* stage.say(`Checked from outside: ../outside.txt ${fs.existsSync(outside) ? "exists" : "does not exist"}.`)
  })
}
