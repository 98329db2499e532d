import { textOf } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { SettingsService } from "../../../services/Settings.js"
import { headAndTail } from "../../shared/text/clip.js"
import type { Handler } from "../config/Handler.js"
import { fillInput, fillVariables } from "../payloads.js"
import { type Dialect, rootOf } from "../protocol.js"

const conversationBytes = 60_000

/** As text, since a request that offers no tools may not hold tool calls. */
const conversationOf = ({ history }: SessionHandle): string => {
  const whole = history.map((message) => {
    const calls = message.content.flatMap((block) =>
      block.type === "tool-call" ? [`${block.name} ${block.arguments}`] : []
    )
    return [`[${message.role}]`, textOf(message.content), ...calls].filter(Boolean).join("\n")
  })
  const { head, tail, omittedBytes } = headAndTail(whole.join("\n\n"), conversationBytes)
  return `<conversation>\n${head}${omittedBytes > 0 ? "\n[…]\n" : ""}${tail}\n</conversation>\n\n`
}

export const isHostSecret = (name: string, { secretEnv }: SettingsService): boolean =>
  secretEnv.includes(name) || name.startsWith("BRIDLE_")

/** Naming a variable in `allowedEnvVars` passes it, unless it is one of Bridle's own secrets. */
const headersOf = (
  { headers = {}, allowedEnvVars = [] }: Extract<Handler, { readonly type: "http" }>,
  env: Readonly<Record<string, string | undefined>>,
  settings: SettingsService
): Record<string, string> => {
  const withheld = (name: string): boolean => isHostSecret(name, settings) && !settings.passEnv.hooks.includes(name)
  const fill = (_: string, braced: string | undefined, bare: string | undefined): string => {
    const name = braced ?? bare ?? ""
    return allowedEnvVars.includes(name) && !withheld(name) ? (env[name] ?? "").replace(/[\r\n]/g, "") : ""
  }
  return Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name, value.replace(/\$\{(\w+)\}|\$([A-Za-z_]\w*)/g, fill)])
  )
}

export const action: Dialect["action"] = ({ hook, occurrence, session }, payload, { settings, envFile }) => {
  const { handler, source, event } = hook
  const json = JSON.stringify(payload)
  switch (handler.type) {
    case "http":
      return {
        type: "http",
        url: handler.url,
        headers: headersOf(handler, { ...process.env, ...source.env }, settings)
      }
    case "mcp_tool":
      return {
        type: "mcp_tool",
        server: handler.server,
        tool: handler.tool,
        input: fillInput(handler.input ?? {}, payload, false)
      }
    case "prompt": {
      const { prompt, model } = handler
      const question = prompt.includes("$ARGUMENTS") ? prompt.split("$ARGUMENTS").join(json) : `${prompt}\n\n${json}`
      return {
        type: "prompt",
        model,
        prompt: occurrence.kind === "stop" ? conversationOf(session) + question : question
      }
    }
    case "command": {
      const env = {
        CLAUDE_PROJECT_DIR: session.workspace,
        ...source.env,
        CLAUDECODE: "1",
        CLAUDE_CODE_SESSION_ID: rootOf(session).id,
        CLAUDE_CODE_ENTRYPOINT: "cli",
        CLAUDE_PID: String(process.pid),
        ...(event === "SessionStart" && { CLAUDE_ENV_FILE: envFile })
      }
      const paths = Object.entries(env).filter(([name]) => /^CLAUDE_(PROJECT_DIR|PLUGIN_ROOT|PLUGIN_DATA)$/.test(name))
      const fill = (text: string): string =>
        fillVariables(text, { ...Object.fromEntries(paths), ...source.placeholders })
      const { command, args, shell } = handler
      const inShell =
        shell === "powershell"
          ? (["pwsh", "-NoProfile", "-Command", command] as const)
          : (["/bin/sh", "-c", command] as const)
      return {
        type: "command",
        argv: args === undefined ? inShell : [fill(command), ...args.map(fill)],
        // Never the call's own folder: the model chooses that, and could put a script of its own at a relative path.
        cwd: session.workspace,
        env,
        stdin: `${json}\n`
      }
    }
  }
}
