import { randomBytes, randomUUID } from "node:crypto"
import * as path from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HashMap from "effect/HashMap"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import * as ScriptedModel from "../../../../layers/models/ScriptedModel.js"
import { ConsoleApp, InboxLive, SessionGatewayLive } from "../../../../server.js"
import { Sessions } from "../../../../services/Sessions.js"
import { unsafeVerified, WebhookRule, Webhooks, WebhooksLive } from "../../../../webhooks.js"
import * as Server from "../../../server/Server.js"
import { hostLayer } from "../../hostLayer.js"
import { printLine } from "../../output.js"
import { sandboxProblem } from "../../sandboxCheck.js"
import { loadSetup } from "../../setup.js"
import { withoutLogs } from "../../withoutLogs.js"
import { makeStage } from "../stage.js"
import { files, mcpFile } from "./project.js"
import { failingIssue, prompts, script, stagedFailure } from "./stories.js"

const deliver = (action: string, number: number, title: string): Effect.Effect<unknown, unknown, Webhooks> => {
  const event = { name: "issues", action, payload: { action, issue: { number, title } } }
  return Webhooks.dispatch(
    unsafeVerified({ kind: "github", source: "github", deliveryId: randomUUID(), receivedAt: Date.now(), event })
  )
}

/** Gives every screen something to show: finished sessions, deliveries, and three requests in the inbox. */
const setScene = Effect.fnUntraced(function* (workspace: string) {
  const session = {
    workspace,
    title: "Issue {{issue.number}}: {{issue.title}}",
    prompt: "Triage this issue: {{issue.title}}"
  }
  yield* Webhooks.register(
    WebhookRule.fromTemplate({ id: "triage", kind: "github", when: { event: "issues", action: "opened" }, session })
  )
  yield* deliver("closed", 6, "Add a gift note")
  yield* deliver("opened", 7, "The cart's total is too low")
  yield* deliver("opened", 8, failingIssue)
  yield* (yield* Sessions.start()).prompt(prompts.fix)
  for (const prompt of [prompts.sales, prompts.release, prompts.plugin])
    yield* (yield* Sessions.start()).followup(prompt)
})

export const serveDemo = (port: number): Effect.Effect<never, unknown, Scope.Scope> =>
  Effect.gen(function* () {
    // The staged failure is there to be found in the console. In the terminal it would look like a fault of the tour's.
    yield* withoutLogs(({ annotations }) => HashMap.some(annotations, (value) => String(value).includes(stagedFailure)))
    const { workspace, userHome, write } = yield* makeStage
    yield* write(files)
    const setup = yield* loadSetup(
      {
        cwd: workspace,
        preset: "cordis",
        ask: ["write"],
        hooks: ["claude-code"],
        mcpConfig: [path.join(workspace, mcpFile)],
        trustWorkspace: true
      },
      { userHome, home: path.join(userHome, ".bridle") }
    )
    const problem = yield* sandboxProblem
    const model = ScriptedModel.make(script(problem === undefined))
    const overrides = InboxLive.layer({ answerTimeout: "1 day" })
    const host = yield* Layer.build(hostLayer(setup, { model, overrides, onNotice: () => Effect.void }))
    const served = yield* Effect.provide(
      Layer.build(Layer.merge(SessionGatewayLive.layer(), WebhooksLive.layer())),
      host
    )

    const token = randomBytes(24).toString("base64url")
    const { main } = yield* setScene(workspace).pipe(
      Effect.zipRight(ConsoleApp.make({ token: Redacted.make(token) })),
      Effect.flatMap((app) => Server.start({ host: "127.0.0.1", port, sources: new Map(), app })),
      Effect.provide(Context.merge(host, served))
    )
    yield* printLine("A tour of Bridle's console, offline and in a temporary folder.", "bold")
    yield* printLine("The model's replies and the GitHub events are scripted. The tools, plugins and log are real.")
    if (problem !== undefined) yield* printLine(`Commands are left out. ${problem}`, "yellow")
    yield* printLine(`Open this link and start with the inbox. Ctrl-C ends the tour.\nconsole: ${main}/#token=${token}`)
    return yield* Effect.never
  })
