// The demo's model. A word in the last message picks a story, and each request plays that story's next reply.
import * as Effect from "effect/Effect"
import type { Part, Reply, Step } from "../../../../layers/models/ScriptedModel.js"
import type { Code } from "../../../../services/DynamicPlugin.js"
import { type JsonObject, type Message, textOf } from "../../../../services/Message.js"
import { ModelError } from "../../../../services/Models.js"
import { withBars, withNumbers } from "./meter.js"

export const prompts = {
  fix: "The cart test fails. Fix it.",
  sales: "Chart this week's sales.",
  release: "Write the release notes.",
  plugin: "Write a plugin that shows your tool calls.",
  bars: "Show them as bars."
} as const

const use = (tool: string, input: JsonObject = {}): Part => ({ tool, input })

const runTest = use("bash", { command: "node cart.test.mjs", description: "Run the test" })

const todos = (done: number): Part =>
  use("todo_write", {
    todos: ["Find the cause", "Fix total()", "Check its callers"].map((content, index) => ({
      content,
      status: index < done ? "completed" : index === done ? "in_progress" : "pending"
    }))
  })

const fixed = `\`total()\` **added** each quantity to its price. It multiplies them now.

| Cart | Before | After |
|---|---|---|
| 3 × 12 and 1 × 5 | 21 | 41 |`

const question = {
  id: "version",
  question: "Which version is this?",
  options: [
    { label: "1.0.1", description: "It only fixes a bug." },
    { label: "2.0.0", description: "Every total changes." }
  ]
}

const help = `My replies are **scripted**, so I know only these requests. All that they set off is real.

${Object.values(prompts)
  .map((prompt) => `- ${prompt}`)
  .join("\n")}`

/** `results` are the tool results of the whole session, the last one last. */
type Story = (results: ReadonlyArray<string>) => ReadonlyArray<Reply>

const writePlugin =
  (code: Code, isUpdate: boolean): Story =>
  (results) => {
    const [, pluginId, packageId] = results.map((text) => /^Defined (\S+) (\S+)\./.exec(text)).findLast(Boolean) ?? []
    const plugin = isUpdate && pluginId ? { kind: "existing", pluginId } : { kind: "new", idPrefix: "meter" }
    const replaces = results.some((text) => text.startsWith(`${pluginId} `))
    return [
      use("cordis_define", { plugin, name: "Call meter", purpose: "Shows how often each tool is called.", code }),
      use("cordis_run", { pluginId, packageId, mode: replaces ? "update" : "run" }),
      "It has an interface, so it waits for you to read it and approve it."
    ]
  }

const storiesFor = (sandboxed: boolean): ReadonlyArray<readonly [RegExp, Story]> => [
  [
    /^Plugin \S+ is running/,
    (results) => [
      use("glob", { pattern: "*.mjs" }),
      `It runs, and has counted that call. ${results.filter((text) => text.startsWith("Defined ")).length > 1 ? "You can roll it back under **Plugins**." : `Try: _${prompts.bars}_`}`
    ]
  ],
  [/^Plugin \S+ .*failed in/, () => ["It did not start, so I have left things as they were."]],
  [
    /^Triage/,
    () => [use("read", { file_path: "cart.mjs" }), "This is a bug in `total()`, in `cart.mjs`. Label: **bug**."]
  ],
  [/^List the callers/, () => [use("grep", { pattern: "total\\(" }), "Only `cart.test.mjs` calls `total()`."]],
  [
    /\bfix\b|\btest\b/i,
    () => [
      [todos(0), ...(sandboxed ? [runTest] : [])],
      [use("read", { file_path: ".env" }), use("read", { file_path: "cart.mjs" })],
      use("edit", { file_path: "cart.mjs", old_string: "price + quantity", new_string: "price * quantity" }),
      use("subagent", { description: "Check the callers", prompt: "List the callers of total()." }),
      [...(sandboxed ? [runTest] : []), todos(3)],
      fixed
    ]
  ],
  [
    /\bsales\b|\bchart\b/i,
    (results) => [
      use("mcp__sales__chart", { period: "this week" }),
      results.at(-1)?.includes("90") ? "Orders peaked on Saturday, at 90." : "I could not get the chart."
    ]
  ],
  [
    /\brelease\b/i,
    (results) => [
      use("ask_user_question", { questions: [question] }),
      use("write", {
        file_path: "CHANGELOG.md",
        content: `## ${/\d+\.\d+\.\d+/.exec(results.at(-1) ?? "")?.[0] ?? "Unreleased"}\n\n- Fixed: totals multiply price by quantity.\n`
      }),
      /^(Created|Wrote|Updated)/.test(results.at(-1) ?? "")
        ? "The notes are in `CHANGELOG.md`."
        : "I have not written the notes."
    ]
  ],
  [/\bbars\b/i, writePlugin(withBars, true)],
  [/\bplugin\b/i, writePlugin(withNumbers, false)]
]

/** Context that a plugin adds starts no story, and nor does the notice that a delivery is being tried again. */
const cueOf = (message: Message): string | undefined => {
  if (message.role !== "user" || message.source["form"] === "notice") return undefined
  const text = textOf(message.content)
  if (message.source.kind === "webhook") return text.slice(text.indexOf("Triage"))
  return ["user", "delegation"].includes(message.source.kind) || text.startsWith("Plugin ") ? text : undefined
}

/** A delivery about this issue fails until it is tried again. */
export const failingIssue = "Checkout times out"

export const stagedFailure = "The scripted model fails this one on purpose. Retry it."

export const script = (sandboxed: boolean): Exclude<Step, Reply> => {
  const stories = storiesFor(sandboxed)
  return ({ messages }) => {
    const start = messages.findLastIndex((message) => cueOf(message) !== undefined)
    const [first, ...since] = messages.slice(start)
    const cue = (first && cueOf(first)) ?? ""
    if (
      cue.includes(failingIssue) &&
      !since.some((message) => message.role === "user" && message.source["form"] === "notice")
    ) {
      return Effect.fail(new ModelError({ reason: "invalid-request", model: "scripted/model", message: stagedFailure }))
    }
    const results = messages.flatMap((message) => (message.role === "tool" ? [textOf(message.content)] : []))
    const story = stories.find(([pattern]) => pattern.test(cue))?.[1](results)
    return story?.[since.filter(({ role }) => role === "assistant").length] ?? help
  }
}
