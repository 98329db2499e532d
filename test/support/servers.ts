// One `bridle serve` on files, or two on PostgreSQL, which a test can end and start again.
import * as fs from "node:fs"
import * as path from "node:path"
import { expect, onTestFailed, vi } from "vitest"
import { chatServer } from "./chatServer.js"
import { makeWorld, modelFlags } from "./cli.js"
import type { Body, Script } from "./modelServer.js"
import { markPreset, startServe } from "./webhooks.js"

const token = "one-token-for-every-node"

export const eventually = <A>(check: () => A | Promise<A>) => vi.waitFor(check, { timeout: 60_000, interval: 100 })

export interface ServersOptions {
  profile: string
  script: Script
  database?: string | undefined
  args?: Array<string>
  files?: Record<string, string>
}

export const startServers = async ({ profile, script, database, args = [], files }: ServersOptions) => {
  const world = makeWorld({ ...markPreset, ...files, "profile.yml": `presetRoots: [home/.bridle/presets]\n${profile}` })
  const model = await chatServer(script)
  const place = ["--profile", path.join(world.root, "profile.yml")]
  const envOf = (index: number) => ({
    BRIDLE_HOME: path.join(world.root, `node${index}`),
    BRIDLE_CONSOLE_TOKEN: token,
    ...(database && { BRIDLE_DATABASE_URL: database })
  })
  const everyNode: Array<Awaited<ReturnType<typeof startServe>>> = []
  const nodes: typeof everyNode = []
  onTestFailed(() =>
    everyNode.forEach(({ output }, index) => console.error(`start ${index}:\n${output.stderr.slice(-6000)}`))
  )
  const indexes = database ? [0, 1] : [0]

  const start = (which = indexes) =>
    Promise.all(
      which.map(async (index) => {
        nodes[index] = await startServe(world, [...place, ...modelFlags(model), ...args], { env: envOf(index) })
        everyNode.push(nodes[index])
      })
    )
  const end = (signal: NodeJS.Signals, which = indexes) =>
    Promise.all(which.map(async (index) => (nodes[index].child.kill(signal), (await nodes[index].done).code)))

  let calls = 0
  /** Each call goes to the next node that is up. */
  const next = () => {
    const up = nodes.filter(({ child }) => !child.killed)
    return up[calls++ % up.length]
  }
  const api = async (route: string, body?: object): Promise<Body> => {
    const response = await fetch(`${next().origin}/api${route}`, {
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      ...(body && { method: "POST", body: JSON.stringify(body) })
    })
    const text = await response.text()
    expect(response.ok, `${route}: ${text}`).toBe(true)
    return text && JSON.parse(text)
  }
  const marksFile = path.join(world.workspace, "marks")

  await start()
  return {
    world,
    model,
    nodes,
    start,
    end,
    next,
    logged: () => everyNode.map(({ output }) => output.stderr).join(""),
    api,
    bridle: (...words: Array<string>) => world.bridle([...words, ...place], { env: envOf(0) }),
    marks: () => (fs.existsSync(marksFile) ? fs.readFileSync(marksFile, "utf8").split("\n").slice(0, -1) : [])
  }
}
