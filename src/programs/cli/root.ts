// Every command of the CLI. Those that have commands of their own are declared in `commands/`.
import * as Effect from "effect/Effect"
import { completions } from "./commands/completions.js"
import { hooks } from "./commands/hooks.js"
import { inbox } from "./commands/inbox.js"
import { mcp } from "./commands/mcp.js"
import { presets } from "./commands/presets.js"
import { schedules } from "./commands/schedules.js"
import { sessions } from "./commands/sessions.js"
import { webhooks } from "./commands/webhooks.js"
import { hostFlags, jsonFlag, placeFlags, resumeFlags } from "./flags.js"
import { type CliCommand, command, group } from "./parsing/command.js"
import { integerFlag, switchFlag } from "./parsing/options.js"
import { serveFlags } from "./serve/serveFlags.js"

const { model, baseUrl, preset, presetRoots, trustWorkspace, cwd, profile } = hostFlags

/** Runs when no command is named. */
export const fallback: CliCommand = command({
  name: "chat",
  summary: "Chat in the terminal.",
  flags: { ...hostFlags, ...resumeFlags },
  rest: "prompt",
  load: async () => (await import("../chat/chat.js")).chat
})

const run = command({
  name: "run",
  summary: "Run one turn and print the answer. Without a prompt, read it from standard input.",
  flags: {
    ...hostFlags,
    ...resumeFlags,
    defer: switchFlag("defer", 'Leave a request for a person open, for "bridle inbox", and exit with 4.'),
    stdin: switchFlag("stdin", "Send standard input with the prompt."),
    json: switchFlag("json", "Print the session's events, one JSON object a line.")
  },
  rest: "prompt",
  load: async () => (await import("./run/runTurn.js")).runTurn
})

const demo = command({
  name: "demo",
  summary: "Take an offline tour, with a scripted model.",
  flags: {
    serve: switchFlag("serve", "Take it in the web console."),
    port: integerFlag("port", [0, 65_535], "The console's port. Implies --serve. Default: a free one.")
  },
  load:
    async () =>
    ({ serve, port }) =>
      // The tour in the terminal loads nothing of the console.
      serve || port !== undefined
        ? Effect.flatMap(
            Effect.promise(() => import("./demo/console/serveDemo.js")),
            ({ serveDemo }) => serveDemo(port ?? 0)
          )
        : Effect.flatMap(
            Effect.promise(() => import("./demo/tour.js")),
            ({ tour }) => tour
          )
})

const login = command({
  name: "login",
  summary: "Store a provider's key, typed or from standard input.",
  flags: {
    remove: switchFlag("remove", "Remove the stored key."),
    baseUrl,
    profile
  },
  rest: "provider",
  load: async () => (await import("./login/login.js")).login
})

const models = command({
  name: "models",
  summary: "List models with their windows and prices, and what a local server has. Words narrow the list.",
  flags: { model, baseUrl, profile, json: jsonFlag },
  rest: "words",
  load: async () => (await import("./listModels.js")).listModels
})

const acp = command({
  name: "acp",
  summary: "Be an editor's agent: speak the Agent Client Protocol on standard input and output.",
  flags: hostFlags,
  load: async () => (await import("../acp/acp.js")).acp
})

const serve = command({
  name: "serve",
  summary: "Serve the console, the HTTP API and webhooks.",
  flags: serveFlags,
  runsUntilStopped: true,
  load: async () => (await import("./serve/serve.js")).serve
})

const trust = command({
  name: "trust",
  summary: "Let this workspace's hooks, MCP servers and presets run, until they change.",
  flags: {
    show: switchFlag("show", "Only show what would run, and whether it is trusted."),
    revoke: switchFlag("revoke", "Take the trust back."),
    ...placeFlags
  },
  load: async () => (await import("./trust/trustCommand.js")).trustCommand
})

const doctor = command({
  name: "doctor",
  summary: "Check the installation and the profile.",
  flags: { model, baseUrl, preset, presetRoots, trustWorkspace, cwd, profile },
  load: async () => (await import("./doctor.js")).doctor
})

export const root: CliCommand = group({
  name: "bridle",
  summary: "Bridle runs agent sessions, with a sandbox, approvals, MCP servers and hooks.",
  commands: [
    run,
    inbox,
    demo,
    login,
    models,
    presets,
    sessions,
    mcp,
    hooks,
    acp,
    serve,
    webhooks,
    schedules,
    trust,
    doctor,
    completions,
    fallback
  ]
})
