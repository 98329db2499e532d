// Sends webhooks as GitHub does, signed by GitHub's own library, and starts `bridle serve`.
import { sign } from "@octokit/webhooks-methods"
import type { makeWorld, RunOptions } from "./cli.js"

export const secret = "It's a Secret to Everybody"

export const issueOpened = (number: number, title = `Issue number ${number}`) => ({
  action: "opened",
  issue: { number, title, author_association: "OWNER" },
  sender: { login: "example", type: "User" }
})

/** The files of a preset, `plain`, whose one tool adds a line to `marks` in the workspace, then takes a moment. */
export const markPreset = {
  "home/.bridle/presets/plain/agent.cordis.yml": "- name: ./mark.mjs",
  "home/.bridle/presets/plain/mark.mjs": `
    import { appendFileSync } from "node:fs"
    import { Tool } from "bridle"
    import * as Effect from "effect/Effect"
    import * as Schema from "effect/Schema"
    export default Tool.make("mark", {
      description: "Leaves a mark.",
      parameters: Schema.Struct({ issue: Schema.String }),
      execute: ({ issue }) => Effect.suspend(() => (appendFileSync("marks", issue + "\\n"), Effect.sleep(100)))
    })`
}

export interface SendOptions {
  id?: string
  event?: string
  secret?: string
  /** `undefined` leaves a header out. */
  headers?: Record<string, string | undefined>
}

export const gitHubHeaders = async (body: string, options: SendOptions = {}) => {
  const headers = {
    "content-type": "application/json",
    "x-github-event": options.event ?? "issues",
    "x-github-delivery": options.id ?? crypto.randomUUID(),
    "x-hub-signature-256": await sign(options.secret ?? secret, body),
    ...options.headers
  }
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined))
}

/** A string is sent as it is. */
export const sendGitHub = async (url: string, payload: object | string, options: SendOptions = {}) => {
  const body = typeof payload === "string" ? payload : JSON.stringify(payload)
  const response = await fetch(url, { method: "POST", body, headers: await gitHubHeaders(body, options) })
  return { status: response.status, headers: response.headers, text: await response.text() }
}

/** On a free port, with `GITHUB_HOOK` set to the secret. It returns once the server is ready. */
export const startServe = async (
  world: ReturnType<typeof makeWorld>,
  args: Array<string> = [],
  options: RunOptions = {}
) => {
  const env = { GITHUB_HOOK: secret, ...options.env }
  const server = world.start(["serve", "--port", "0", ...args], { ...options, env })
  const [, origin, token = env.BRIDLE_CONSOLE_TOKEN, webhooks] = await server.printed(
    /^console: (\S+?)\/(?:#token=(\S+))?\n(?:webhooks: (\S+)\n)?/m
  )
  return { ...server, origin, token, webhooks }
}
