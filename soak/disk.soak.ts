// A full disk fails the turn clearly and damages nothing. The disk is a small tmpfs that only the run can see.
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it, onTestFinished, vi } from "vitest"
import { chatServer, textOfMessage } from "../test/support/chatServer.js"
import { cliPath, jsonLines, makeWorld, modelFlags } from "../test/support/cli.js"
import { tempFolder } from "../test/support/files.js"
import type { Body } from "../test/support/modelServer.js"
import { secret, startServe } from "../test/support/webhooks.js"
import { report, scaled, tally } from "./support/run.js"
import { deliver, deliveriesOf, triageFiles } from "./support/triage.js"

const page = 4096
const diskBytes = 16 << 20

/** A line on standard input makes room again, and a second one stops the command. What is on the disk is copied out. */
const script = `
  disk=$1 copy=$2 free=$3; shift 3
  cp -a "$copy/in/." "$disk" && cd "$disk/workspace" && [ "$(stat -f -c %T .)" = tmpfs ] || exit 99
  head -c ${diskBytes} /dev/zero >"$disk/filler" 2>/dev/null
  truncate -s "-$free" "$disk/filler"
  exec 3<&0
  "$@" </dev/null & command=$!
  (read -r _ && rm "$disk/filler" && read -r _ && kill $command) <&3 >/dev/null 2>&1 &
  wait $command; code=$?
  rm -f "$disk/filler"; cp -a "$disk" "$copy/out"; exit $code`

/** Runs the CLI with the whole world, temporary folder included, on a disk with this many pages free. */
const onFullDisk = (world: ReturnType<typeof makeWorld>, freePages: number, args: Array<string>) => {
  const copy = tempFolder()
  const tmp = path.join(world.root, "tmp")
  fs.mkdirSync(tmp, { recursive: true })
  fs.cpSync(world.root, path.join(copy, "in"), { recursive: true })
  const mount = ["--die-with-parent", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"]
  const disk = ["--size", String(diskBytes), "--tmpfs", world.root]
  const command = ["sh", "-c", script, "sh", world.root, copy, String(freePages * page), process.execPath, cliPath]
  const child = spawn("bwrap", [...mount, ...disk, ...command, ...args], {
    env: { ...world.env, TMPDIR: tmp, GITHUB_HOOK: secret }
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  const output = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (text) => (output[name] += text))
  const done = once(child, "close").then(([code]) => {
    expect(fs.existsSync(path.join(copy, "out")), output.stderr).toBe(true)
    fs.rmSync(world.root, { recursive: true })
    fs.renameSync(path.join(copy, "out"), world.root)
    return { code, ...output }
  })
  return { output, done, next: () => child.stdin.write("\n") }
}

const filesIn = (folder: string) => fs.readdirSync(folder, { recursive: true, encoding: "utf8" })

it("a turn on a disk that fills at each page", async () => {
  const [old, fresh] = ["old\n".repeat(1_000), "new\n".repeat(2_000)]
  const steps = [
    { tool: "read", input: { file_path: "notes.txt", limit: 1 } },
    { tool: "write", input: { file_path: "notes.txt", content: fresh } },
    { tool: "bash", input: { command: "mv before after; seq 3000" } },
    { tool: "bash", input: { command: "seq 4000" } }
  ]
  const model = await chatServer(({ messages }) => {
    if (textOfMessage(messages.at(-1)).includes("Go on.")) return "Resumed."
    return steps[messages.filter(({ role }: Body) => role === "assistant").length] ?? "Done."
  })
  const flags = [...modelFlags(model), "--permission", "danger-full-access"]
  const codes: Array<number> = []
  for (let free = 0; !codes.includes(0); free += Math.ceil(20 / scaled(20))) {
    expect(free, "The turn never fitted").toBeLessThan(100)
    const world = makeWorld({
      "workspace/notes.txt": old,
      "workspace/before": "",
      "home/.bridle/profile.yml": "limits: { toolResultBytes: 8192 }"
    })
    const { code, stdout, stderr } = await onFullDisk(world, free, ["run", ...flags, "Work."]).done
    const context = `${free} pages free:\n${stderr}`
    codes.push(code)
    if (code !== 0) {
      expect([code, stdout], context).toEqual([1, ""])
      expect(stderr, context).toMatch(/^error: .*no space left/im)
    }
    expect(stderr, context).not.toMatch(/^\s+at /m)
    expect([old, fresh], context).toContain(world.read("workspace/notes.txt"))
    expect(
      filesIn(world.root).filter((name) => /\.(tmp|new)$/.test(name)),
      context
    ).toEqual([])

    const [log] = filesIn(world.root).filter((name) => name.endsWith(".jsonl"))
    const logged = log === undefined ? [] : jsonLines(world.read(log))
    const calls = logged.filter(({ type }) => type === "tool/call").map(({ data }) => data.name)
    if (world.read("workspace/notes.txt") === fresh) expect(calls, context).toContain("write")
    if (fs.existsSync(path.join(world.workspace, "after"))) expect(calls, context).toContain("bash")
    const again = await world.bridle(["run", ...flags, ...(log ? ["--continue"] : []), "Go on."])
    expect(again, context).toMatchObject({ code: 0, stdout: "Resumed.\n" })
  }
  report("full disk, turns", { failed: codes.length - 1, completed: 1 })
  expect(codes.length).toBeGreaterThan(1)
  expect(model.refusals).toEqual([])
})

it("a server whose disk fills, and then has room again", async () => {
  const world = makeWorld(triageFiles)
  const model = await chatServer(() => "Done.")
  const server = onFullDisk(world, 150, ["serve", "--port", "0", ...modelFlags(model)])
  const patience = { timeout: 300_000, interval: 100 }
  const [, url] = await vi.waitUntil(() => /^webhooks: (\S+)/m.exec(server.output.stdout), patience)
  const answers: Array<number | undefined> = []
  while (answers.length < 1_000 && answers.filter((status) => status !== 202).length < scaled(50)) {
    answers.push(await deliver(url, answers.length))
  }
  expect(Object.keys(tally(answers)), server.output.stderr.slice(-2000)).toEqual(["202", "503"])
  expect(server.output.stderr).toMatch(/disk is full|no space left/i)

  server.next()
  await vi.waitUntil(async () => (await deliver(url, answers.length)) === 202, patience)
  const acknowledged = [...answers, 202].flatMap((status, issue) => (status === 202 ? `d${issue}` : []))
  const completed = () => server.output.stderr.match(/"run completed"/g)?.length ?? 0
  await vi.waitFor(() => expect(completed(), server.output.stderr.slice(-3000)).toBe(acknowledged.length), patience)
  server.next()
  expect((await server.done).code).toBe(0)

  await startServe(world, modelFlags(model))
  const records = await deliveriesOf(world)
  report("full disk, server", { ...tally(answers), ...tally(records.map(({ status }) => status)) })
  expect(records.map(({ id, status, sessions }) => [id, status, sessions.length]).sort()).toEqual(
    acknowledged.map((id) => [id, "completed", 1]).sort()
  )
  expect(filesIn(world.root).filter((name) => name.endsWith(".jsonl"))).toHaveLength(acknowledged.length)
})
