import { createHash, randomBytes } from "node:crypto"
import { once } from "node:events"
import * as fs from "node:fs"
import * as net from "node:net"
import * as path from "node:path"
import { errorCode } from "../config/configFile.js"

/** The shortest limit on a socket's path among the platforms, which is macOS's. */
const socketPathBytes = 103

/** Reaches a socket in a deep folder through a short link. */
const atSocket = async <A>(file: string, use: (address: string) => Promise<A>): Promise<A> => {
  if (Buffer.byteLength(file) <= socketPathBytes) return use(file)
  const link = `/tmp/bridle-${randomBytes(8).toString("hex")}`
  fs.symlinkSync(path.dirname(file), link)
  try {
    return await use(path.join(link, path.basename(file)))
  } finally {
    fs.unlinkSync(link)
  }
}

const unlessMissing = <A>(attempt: () => A): A | undefined => {
  try {
    return attempt()
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined
    throw error
  }
}

const remove = (file: string): void => unlessMissing(() => fs.unlinkSync(file))

/**
 * Named locks among the processes of one machine, kept in a folder.
 *
 * An owner listens on a socket there, and a lock is a hard link to a file that names its owner. The kernel closes the
 * socket when the owner dies, so no pid is ever judged: zombies, reused pids, reboots and other containers on the
 * same volume need no special case, and a paused owner keeps its locks.
 */
export class ProcessLocks {
  readonly #token = randomBytes(8).toString("hex")
  readonly #server = net.createServer((socket) => socket.destroy()).unref()

  private constructor(private readonly folder: string) {}

  static async open(folder: string): Promise<ProcessLocks> {
    const locks = new ProcessLocks(path.resolve(folder))
    try {
      await locks.#announce()
      await locks.#sweep()
    } catch (error) {
      locks.close()
      throw error
    }
    return locks
  }

  /** False if a live owner has it, this one included. `name` must be safe as a file name. */
  async take(name: string): Promise<boolean> {
    const lock = this.#file(name, "lock")
    for (;;) {
      try {
        fs.linkSync(this.#file(this.#token, "owner"), lock)
        return true
      } catch (error) {
        if (errorCode(error) !== "EEXIST") throw error
      }
      const owner = this.#ownerOf(lock)
      if (owner === undefined) continue
      if (await this.#isAlive(owner)) return false
      // Removing a dead owner's lock needs its own lock, or a slow process could remove one that another just took.
      const removal = `${createHash("sha256").update(`${name}/${owner}`).digest("hex")}.removal`
      if (!(await this.take(removal))) return false
      try {
        if (this.#ownerOf(lock) === owner) remove(lock)
      } finally {
        this.release(removal)
      }
    }
  }

  /** Only for a lock that `take` gave. */
  release(name: string): void {
    remove(this.#file(name, "lock"))
  }

  /** Whatever is still held can be taken over from now on. */
  close(): void {
    if (!this.#server.listening) return
    this.#server.close()
    this.#forget(this.#token)
  }

  #file(name: string, kind: "lock" | "owner" | "sock"): string {
    return path.join(this.folder, `${name}.${kind}`)
  }

  #ownerOf(lock: string): string | undefined {
    return unlessMissing(() => fs.readFileSync(lock, "utf8"))
  }

  /** The socket comes first, so an owner file without a listener always means a dead owner. */
  async #announce(): Promise<void> {
    fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 })
    const socket = this.#file(this.#token, "sock")
    await atSocket(socket, (address) => once(this.#server.listen({ path: address, exclusive: true }), "listening"))
    // Ignore failures to accept: the process that was probing has still seen a listener.
    this.#server.on("error", () => {})
    fs.chmodSync(socket, 0o600)
    fs.writeFileSync(this.#file(this.#token, "owner"), this.#token, { mode: 0o600 })
  }

  async #isAlive(owner: string): Promise<boolean> {
    if (owner === this.#token) return true
    // A power cut can leave a lock without its content.
    if (!/^[0-9a-f]{16}$/.test(owner)) return false
    return atSocket(this.#file(owner, "sock"), async (address) => {
      const probe = net.connect(address)
      try {
        await once(probe, "connect")
        return true
      } catch (error) {
        return errorCode(error) !== "ECONNREFUSED" && errorCode(error) !== "ENOENT"
      } finally {
        probe.destroy()
      }
    })
  }

  async #sweep(): Promise<void> {
    for (const entry of fs.readdirSync(this.folder)) {
      const { name, ext } = path.parse(entry)
      if (ext === ".owner" && !(await this.#isAlive(name))) this.#forget(name)
    }
  }

  #forget(owner: string): void {
    remove(this.#file(owner, "sock"))
    remove(this.#file(owner, "owner"))
  }
}
