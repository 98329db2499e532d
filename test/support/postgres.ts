// A real PostgreSQL on a free loopback port, in a temporary folder.
import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs"
import * as net from "node:net"
import * as os from "node:os"
import * as path from "node:path"
import { promisify } from "node:util"
import { systemProgram } from "./systemProgram.js"

const debian = "/usr/lib/postgresql"
const versions = fs.existsSync(debian) ? fs.readdirSync(debian).map((each) => path.join(debian, each, "bin")) : []

/** For `describe.skipIf(!initdb)`. */
export const initdb = systemProgram("initdb", "apt-get install postgresql", versions)

const freePort = async () => {
  const server = net.createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as net.AddressInfo
  await once(server.close(), "close")
  return port
}

/** PostgreSQL refuses to run as root. */
const owner = () => {
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"]))
  return process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined
}

export const startPostgres = async () => {
  const bin = path.dirname(fs.realpathSync(initdb ?? "initdb"))
  const data = fs.mkdtempSync(path.join(os.tmpdir(), "bridle-test-postgres-"))
  const user = owner()
  if (user) fs.chownSync(data, user.uid, user.gid)
  const options = { ...user, cwd: data }
  const run = (name: string, ...args: Array<string>) => promisify(execFile)(path.join(bin, name), args, options)
  await run("initdb", "-D", data, "-U", "bridle", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
  const port = String(await freePort())

  let server: ChildProcess
  const start = () =>
    new Promise<void>((resolve, reject) => {
      let log = ""
      server = spawn(path.join(bin, "postgres"), ["-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""], options)
      server.stderr?.on(
        "data",
        (text) => /ready to accept connections/.test((log = log.slice(-2000) + text)) && resolve()
      )
      server.on("exit", () => reject(new Error(`PostgreSQL ended:\n${log}`)))
    })
  const stop = async () => void (server.kill("SIGINT") && (await once(server, "exit")))
  await start()

  let databases = 0
  return {
    start,
    stop,
    /** The URL of a new, empty database. */
    newDatabase: async () => {
      const name = `test${++databases}`
      await run("createdb", "-h", "127.0.0.1", "-p", port, "-U", "bridle", name)
      return `postgres://bridle@127.0.0.1:${port}/${name}`
    },
    remove: () => stop().then(() => fs.rmSync(data, { recursive: true, force: true }))
  }
}
